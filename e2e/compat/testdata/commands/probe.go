// This file is laid over cmd/belay, to print its commands and their flags in place of running one. Help would not do:
// it leaves out what is hidden, and shows a placeholder for a flag's type.
package main

import (
	"encoding/json"
	"os"
	"reflect"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() {
	root := probeRoot()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()

	commands := map[string]any{}
	probeCommand(commands, root.Name(), root)

	cobra.CheckErr(json.NewEncoder(os.Stdout).Encode(commands))
	os.Exit(0)
}

// probeRoot calls newRootCommand with empty arguments, whatever their types are in this version.
func probeRoot() *cobra.Command {
	constructor := reflect.ValueOf(newRootCommand)
	var args []reflect.Value
	for parameter := range constructor.Type().Ins() {
		if parameter.Kind() == reflect.Pointer {
			args = append(args, reflect.New(parameter.Elem()))
		} else {
			args = append(args, reflect.Zero(parameter))
		}
	}
	return constructor.Call(args)[0].Interface().(*cobra.Command)
}

func probeCommand(commands map[string]any, path string, command *cobra.Command) {
	flags := map[string]any{}
	add := func(f *pflag.Flag) {
		flags["--"+f.Name] = map[string]string{"Shorthand": f.Shorthand, "Type": f.Value.Type(), "Default": f.DefValue}
	}
	command.InitDefaultHelpFlag()
	command.InheritedFlags().VisitAll(add)
	command.LocalFlags().VisitAll(add)
	commands[path] = flags

	for _, child := range command.Commands() {
		for _, name := range append([]string{child.Name()}, child.Aliases...) {
			probeCommand(commands, path+" "+name, child)
		}
	}
}
