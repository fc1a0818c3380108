package shim

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
)

// Server gives each shim that starts a proxy to its plugin.
type Server struct {
	listener net.Listener
	// token keeps other users of the machine from passing for a plugin, which is given the way to a cluster.
	token   string
	hooksOf func(plugin string) Hooks
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Serve listens on a loopback port, until Close. hooksOf is given the name of each plugin's executable.
func Serve(hooksOf func(plugin string) Hooks) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	ctx, stop := context.WithCancel(context.Background())
	s := &Server{listener: listener, token: rand.Text(), hooksOf: hooksOf, stop: stop}
	s.running.Go(func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.attend(ctx, connection) })
		}
	})
	return s, nil
}

// Variable is what the engine's environment must hold for its shims to find the server.
func (s *Server) Variable() string {
	return fmt.Sprintf("%s=%s %s", serverVariable, s.listener.Addr(), s.token)
}

// Close ends each plugin that still runs, and returns once no hook does.
func (s *Server) Close() {
	s.stop()
	_ = s.listener.Close() // Nothing was written to it.
	s.running.Wait()
}

// maxAnnouncement is more than any system lets an environment be.
const maxAnnouncement = 16 << 20

// attend keeps a proxy for as long as its shim lives. On a failure it hangs up, and the shim tells the engine.
func (s *Server) attend(ctx context.Context, connection net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = connection.Close() })

	var plugin announcement
	if err := json.NewDecoder(io.LimitReader(connection, maxAnnouncement)).Decode(&plugin); err != nil {
		return
	}
	if subtle.ConstantTimeCompare([]byte(plugin.Token), []byte(s.token)) != 1 {
		return
	}

	proxy, err := StartProxy(fmt.Sprint("127.0.0.1:", plugin.Port), s.hooksOf(plugin.Name), plugin.Environ)
	if err != nil {
		return
	}
	defer proxy.Close()

	if _, err := fmt.Fprintln(connection, proxy.port); err == nil {
		_, _ = io.Copy(io.Discard, connection) // Any end of the connection means the same.
	}
}
