// Package contract checks what belay relies on in a Kubernetes API server. It runs against package clustertest and against
// a real control plane, which keeps the two alike. Where they differ, the real one is right.
package contract

import (
	"testing"

	"k8s.io/client-go/rest"
)

// Run checks the cluster of an administrator's config. Each check keeps to a namespace and an API group of its own.
func Run(t *testing.T, config *rest.Config) {
	for name, check := range map[string]func(*session){
		"discovery":                    discovers,
		"reviews":                      reviewsAccess,
		"absence":                      namesWhatIsAbsent,
		"lists":                        listsBySelectorAndPage,
		"metadata":                     listsMetadata,
		"watch":                        watches,
		"create":                       creates,
		"update":                       updatesWithPreconditions,
		"patches":                      patches,
		"protobuf":                     takesProtobuf,
		"dry run":                      storesNoDryRun,
		"no-op":                        keepsVersionOnNoOp,
		"generation":                   countsGenerations,
		"defaults":                     addsDefaults,
		"invalid":                      refusesInvalidObjects,
		"immutable":                    blamesImmutableFields,
		"apply":                        appliesByOwner,
		"apply of lists":               mergesListsByKey,
		"apply with conflicts":         reportsConflicts,
		"apply with a UID":             appliesOnlyToItsUID,
		"apply that only creates":      appliesOnlyIfAbsent,
		"apply of stringData":          convertsStringData,
		"edit of managedFields":        letsManagedFieldsBeEdited,
		"delete":                       deletesWithPreconditions,
		"finalizers":                   waitsForFinalizers,
		"garbage collector":            collectsDependents,
		"propagation":                  propagatesAsAsked,
		"namespaces":                   emptiesNamespaces,
		"custom resources":             servesCustomResources,
		"workloads":                    readiesWorkloads,
		"workload that is never ready": showsPodTrouble,
		"jobs":                         endsJobs,
		"job that deletes itself":      cleansUpJobs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(newSession(t, config))
		})
	}
}
