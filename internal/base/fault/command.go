package fault

import "fmt"

// Command is a belay command on the run's own stack. Only the orchestrator knows how the user would type it.
type Command struct {
	// Verb is empty for the command that is running, with the arguments that it was given.
	Verb  string
	Flags []string
}

// Run names another command.
func Run(verb string, flags ...string) Command { return Command{Verb: verb, Flags: flags} }

// Retry names the command that is running, with more flags.
func Retry(flags ...string) Command { return Command{Flags: flags} }

// Sprintf is fmt.Sprintf, with each Command among the arguments put into words.
func Sprintf(word func(Command) string, format string, args ...any) string {
	worded := make([]any, len(args))
	for i, arg := range args {
		worded[i] = arg
		if command, ok := arg.(Command); ok {
			worded[i] = word(command)
		}
	}
	return fmt.Sprintf(format, worded...)
}
