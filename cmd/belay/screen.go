package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func isSmartTerminal(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" }

func colorful(f *os.File) bool { return isSmartTerminal(f) && os.Getenv("NO_COLOR") == "" }

// screen shows progress: on a terminal as a live view, and elsewhere as plain lines.
type screen struct {
	out  *os.File
	live bool
	stop chan struct{}
	// logger is set for --debug.
	logger *slog.Logger

	mu      sync.Mutex
	started time.Time
	last    result.Event
	// awaited holds the last event of each object in flight, in the order in which their waits began.
	awaited []result.Event
	view    view
	// shown is what its questions have had.
	shown report.Shown
}

func newScreen(out *os.File, debug bool) *screen {
	s := &screen{out: out, stop: make(chan struct{}), started: time.Now(), view: view{out: out, escapes: colorful(out)},
		shown: report.Shown{}}
	if debug {
		s.logger = slog.New(slog.NewTextHandler(logLines{out}, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}

	// A live view would be torn by the log's.
	s.live = isSmartTerminal(out) && !debug
	if s.live {
		go s.animate()
	}
	return s
}

// logLines writes each line of a log so that a terminal or a CI runner only shows it: names come from a cluster.
type logLines struct{ out io.Writer }

func (l logLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(l.out, report.Plain(strings.TrimSuffix(string(line), "\n"))+"\n")
	return len(line), err
}

func line(e result.Event) string {
	return report.Plain(strings.TrimSuffix(e.Stack+": "+e.Phase+": "+e.Message, ": "))
}

func (s *screen) event(e result.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()

	repeated := s.last == e
	if e.Object == "" {
		s.last = e
	} else {
		s.track(e)
	}

	isNews := !repeated && worthALine(e)
	if !s.live && isNews {
		s.write(line(e) + "\n")
	}
}

func (s *screen) track(e result.Event) {
	i := slices.IndexFunc(s.awaited, func(other result.Event) bool { return other.Stack == e.Stack && other.Object == e.Object })
	switch {
	case i < 0 && !e.Over:
		s.awaited = append(s.awaited, e)
	case i < 0:
	case e.Over:
		s.awaited = slices.Delete(s.awaited, i, i+1)
	default:
		s.awaited[i] = e
	}
}

// worthALine is false for the bare start of a phase that is only bookkeeping.
func worthALine(e result.Event) bool {
	if e.Message != "" {
		return true
	}
	return !e.Over && !slices.Contains([]string{"load", "lease", "release", "record"}, e.Phase)
}

func (s *screen) animate() {
	for frame := 0; ; frame++ {
		select {
		case <-s.stop:
			return
		case <-time.After(100 * time.Millisecond):
		}
		s.mu.Lock()
		if s.last.Stack != "" {
			s.view.draw(s.lines(frame), frame/20)
		}
		s.mu.Unlock()
	}
}

// lines returns the live view: the step at hand, and what is in flight.
func (s *screen) lines(frame int) []string {
	clock := fmt.Sprintf("%c %ds ", `|/-\`[frame%4], int(time.Since(s.started).Seconds()))
	lines := []string{clock + line(s.last)}
	for _, e := range s.awaited {
		lines = append(lines, report.Plain("  "+e.Stack+": "+e.Message))
	}
	return lines
}

func (s *screen) write(text string) { _, _ = s.out.WriteString(text) }

func (s *screen) close() {
	close(s.stop)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = result.Event{}
	s.view.draw(nil, 0)
}

// confirm holds the screen until it has an answer, so that stacks which run side by side ask in turn.
func (s *screen) confirm(ctx context.Context, in *os.File, r *result.Report, full bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.draw(nil, 0)
	report.Text(s.out, []*result.Report{r}, report.Style{Color: colorful(s.out), Full: full})
	s.shown.Add(r)
	s.write("Go ahead? [y/N] ")
	answer := strings.ToLower(strings.TrimSpace(readLine(ctx, bufio.NewReader(in))))
	if ctx.Err() != nil {
		s.write("\n")
	}
	return answer == "y" || answer == "yes"
}

// readLine returns "" if there is no answer.
func readLine(ctx context.Context, in *bufio.Reader) string {
	if ctx.Err() != nil {
		return ""
	}
	answers := make(chan string, 1)
	go func() {
		answer, _ := in.ReadString('\n')
		answers <- answer
	}()

	select {
	case answer := <-answers:
		return answer
	case <-ctx.Done():
		return ""
	}
}
