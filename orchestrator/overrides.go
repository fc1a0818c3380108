package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/store"
)

// recall has the session go on with what earlier runs' flags have set, and this one's. It returns the former.
func (s *session) recall(ctx context.Context, asked request) (earlier override.Record, _ error) {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return earlier, err
	}
	if earlier, err = readOverrides(ctx, reader, asked); err != nil {
		return earlier, err
	}
	return earlier, s.setOverrides(earlier, asked)
}

// readOverrides refuses if they are lost, since the deploy would then change what nobody has asked it to.
func readOverrides(ctx context.Context, reader *store.Reader, asked request) (override.Record, error) {
	record, err := reader.Records.Overrides(ctx)
	if !errors.Is(err, seal.ErrDamaged) {
		return record, err
	}
	if asked.reset && len(asked.only) == 0 {
		return override.Record{}, nil
	}

	var flags []string
	for _, line := range reader.Records.OverrideNames(ctx) {
		flags = append(flags, "--"+line.Flag+" "+line.Name)
	}
	return record, fault.New(fault.DamagedState, "the record of what flags have set is lost: %w%s", err, text.Bullets(flags)).
		WithHint("Give those flags again, with %s.", fault.Run("deploy", "--reset"))
}

func (s *session) setOverrides(earlier override.Record, asked request) error {
	if err := object.CheckImages(asked.images); err != nil {
		return fault.New(fault.Input, "--image: %w", err)
	}
	s.overrides = earlier.After(override.Run{
		Vars:      s.flaggedVars(asked),
		Images:    asked.allImages(),
		Reset:     asked.reset,
		Own:       s.ownValues(asked),
		Workloads: slices.Sorted(maps.Keys(s.stack.Workloads)),
		Only:      asked.only,
	})

	set := s.overrides.All
	if len(asked.only) > 0 {
		set = s.overrides.Of(asked.only[0])
	}
	resolved, err := s.resolved(s.vars.planned, set)
	if err != nil {
		return fault.New(fault.Input, "%w", err)
	}
	s.settings = resolved
	s.vars.teach(s.Redactor)
	return nil
}

// flaggedVars returns those that flags have given the run, or its saved plan.
func (s *settings) flaggedVars(asked request) map[string]string {
	flagged := map[string]string{}
	if asked.saved != nil {
		for _, name := range asked.saved.Flagged {
			flagged[name] = asked.saved.Vars[name]
		}
	}
	maps.Copy(flagged, s.options.Vars)
	return flagged
}

// ownValues returns what each variable is apart from any flag, if it says what is deployed.
func (s *settings) ownValues(asked request) map[string]override.Own {
	declared := s.written.VarsOf(s.key)
	own := map[string]override.Own{}
	for _, use := range s.vars.Uses {
		if !isContent(strings.TrimPrefix(use.Setting, "stacks."+s.key)) {
			continue
		}
		v := declared[use.Var]
		env := s.getenv(v.Env)
		if asked.saved != nil && !slices.Contains(asked.saved.Flagged, use.Var) {
			env = cmp.Or(asked.saved.Vars[use.Var], env) // The plan carries its own environment.
		}
		own[use.Var] = override.Own{Default: v.Default, Env: env}
	}
	return own
}

// showOverrides gives only their names if they cannot be opened.
func showOverrides(ctx context.Context, s *session, reader *store.Reader) {
	record, err := reader.Records.Overrides(ctx)
	s.result.Overrides = record.Lines()
	for i, line := range s.result.Overrides {
		if line.Flag == "var" {
			s.result.Overrides[i].Value = s.shownVar(line.Name, line.Value)
		}
	}
	if err == nil {
		return
	}
	s.result.Overrides = reader.Records.OverrideNames(ctx)
	s.Warn("cannot show the values that flags have set: %v", err)
}

// shownVar is for a value on record, whose variable may have been declared secret since.
func (s *session) shownVar(name, value string) string {
	if s.written.VarsOf(s.key)[name].Secret || s.Redactor.IsSecretVar(name, value) {
		return redact.Mask
	}
	return value
}
