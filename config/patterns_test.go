package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStackTakesTheLongestPattern(t *testing.T) {
	c := mustParse(t, `
project: shop
templates: {on: {cluster: {context: c}}}
stacks:
  pr-*: {extends: "on", namespace: "${stack}"}
  pr-big-*: {extends: "on", namespace: "big-${stack}"}
  "*-qa": {extends: "on", namespace: qa}
  pr-0: {extends: "on", namespace: "own-${stack}"}
`)
	for name, namespace := range map[string]string{"pr-7": "pr-7", "pr-big-7": "big-pr-big-7", "pr-0": "own-pr-0", "eu-qa": "qa"} {
		stack, err := c.Stack(name)
		require.NoError(t, err)
		require.Equal(t, namespace, stack.Namespace)
	}

	for name, cause := range map[string]string{"pr-": "no stack", "pr-1-qa": "both", "pr-a/b": "not a name", "pr-A_": "namespace"} {
		_, err := c.For(name)
		require.ErrorContains(t, err, cause, name)
	}
}

func TestWithoutAPatternAScriptKeepsItsVariable(t *testing.T) {
	c := mustParse(t, "{project: shop, stacks: {dev: {cluster: {context: c}, verify: {command: [sh, -c, 'echo ${stack}']}}}}")
	stack, err := c.Stack("dev")
	require.NoError(t, err)
	require.Equal(t, "echo ${stack}", stack.Verify.Command[2])
}

func TestWhatIsNoPattern(t *testing.T) {
	for _, stack := range []string{"'*': {}", "a-*-*: {}", "a-*: {program: ., stack: dev}"} {
		_, err := parse("b.yaml", []byte("project: shop\nstacks:\n  "+stack))
		require.ErrorContains(t, err, "pattern", stack)
	}
}
