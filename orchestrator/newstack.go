package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	driver "github.com/belay/belay/internal/store/backend"
)

// The stack of a project's pattern is made by its first deploy. These do for it what `pulumi stack init` and `rm` would.

// makeOnService is for Pulumi Cloud. Any other backend has a stack once it has its state.
func makeOnService(ctx context.Context, b *backend) error {
	isOnPulumiCloud := b.config.Records != ""
	mayBeNew := b.isOfPattern() && b.Command.Verb == "deploy"
	if !isOnPulumiCloud || !mayBeNew {
		return nil
	}
	stack, err := b.service(ctx)
	if err != nil {
		return err
	}
	return stack.Create(ctx)
}

// withStackFile sees to it that the stack's file names the key of its state, since a fresh checkout has none. It returns the
// stack with that key.
func withStackFile(ctx context.Context, b *backend, stack stored.Stack) (stored.Stack, error) {
	isAboutDeploy := b.Command.Verb == "deploy" || b.Command.Verb == "plan"
	if b.config.Records != "" {
		if stack.State == nil && isAboutDeploy {
			return stack, fault.New(fault.Input, "Pulumi Cloud has no stack %s yet, and previews only one that exists", b.name.Stack).
				WithHint("%s makes it.", fault.Run("deploy"))
		}
		return stack, nil
	}

	project, err := b.loadProject()
	if err != nil || project.Key(b.name.Stack).Type != "" {
		return stack, nil // A verb that needs the program says what is wrong with it.
	}
	if stack.Key == nil && isAboutDeploy {
		if stack.Key, err = b.keyring.Create(ctx, b.config.SecretsProvider); err != nil {
			return stack, err
		}
	}
	if stack.Key == nil {
		return stack, nil
	}

	if err := project.SaveKey(b.name.Stack, stack.Key.Provider); err != nil && !b.Command.ReadOnly {
		return stack, fault.New(fault.Input, "cannot write the stack's file in %s: %w", project.StackDir, err)
	}
	return stack, nil
}

// removeFiles tidies up what a stack that has been removed leaves on this machine.
func removeFiles(s *session) {
	if address, err := s.backend.url(); err == nil {
		driver.RemoveEmpty(address, store.Folders(s.name))
	}
	if project, _ := s.loadProject(); project != nil {
		if err := project.RemoveKey(s.name.Stack); err != nil {
			s.Warn("could not remove the stack's file: %v", err)
		}
	}
}
