package fault

// Reason names the cause of a failure. The values are those of orchestrator/result, which gives each its exit code.
type Reason string

// The cluster could not be proved or read.
const (
	DNS           Reason = "dns"
	Connection    Reason = "connection"
	Timeout       Reason = "timeout"
	TLS           Reason = "tls"
	Credentials   Reason = "credentials"
	NotKubernetes Reason = "not-kubernetes"
	Unavailable   Reason = "unavailable"
	WrongCluster  Reason = "wrong-cluster"
	APIGroup      Reason = "api-group"
	Permissions   Reason = "permissions"
	// Cloud is for another provider than Kubernetes.
	Cloud Reason = "cloud"
)

func preflightReasons() []Reason {
	return []Reason{DNS, Connection, Timeout, TLS, Credentials, NotKubernetes, Unavailable, WrongCluster, APIGroup, Permissions,
		Cloud}
}

// A guard refused.
const (
	MaxDeletes       Reason = "max-deletes"
	Protected        Reason = "protected"
	StillDeclared    Reason = "still-declared"
	NotOwned         Reason = "not-owned"
	OtherStack       Reason = "other-stack"
	Conflict         Reason = "conflict"
	ReleaseRenamed   Reason = "release-renamed"
	StalePlan        Reason = "stale-plan"
	WouldShrink      Reason = "would-shrink"
	DamagedState     Reason = "damaged-state"
	ForeignWrite     Reason = "foreign-write"
	NewerState       Reason = "newer-state"
	NotAdopted       Reason = "not-adopted"
	ForeignProvider  Reason = "foreign-provider"
	ForeignNamespace Reason = "foreign-namespace"
	LockMismatch     Reason = "lock-mismatch"
	NoRevision       Reason = "no-revision"
	Frozen           Reason = "frozen"
	Undone           Reason = "undone"
	OlderCommit      Reason = "older-commit"
	OutputInUse      Reason = "output-in-use"
	MayHaveMoved     Reason = "may-have-moved"
)

// A refresh was rolled back.
const (
	Unconfirmed Reason = "unconfirmed"
	MaxShrink   Reason = "max-shrink"
)

// The rest.
const (
	Lease         Reason = "lease"
	EngineLock    Reason = "engine-lock"
	Input         Reason = "input"
	Passphrase    Reason = "passphrase"
	Interrupted   Reason = "interrupted"
	NotReady      Reason = "not-ready"
	NotAsDeclared Reason = "not-as-declared"
	VerifyFailed  Reason = "verify-failed"
	Backend       Reason = "backend"
	Repository    Reason = "repository"
	Failed        Reason = "failed"
)
