package store

import (
	"fmt"
	"path"
	"strconv"

	"github.com/belay/belay/internal/model/checkpoint"
)

// layout says where in a bucket one stack's records are.
type layout struct{ stack checkpoint.Name }

func (l layout) key(file string) string {
	return path.Join("belay", l.stack.Project, l.stack.Stack, file)
}

func (l layout) contentKey(file string) string { return l.key(contentDir + "/" + file) }

func (l layout) revisionKey(id int) string {
	return l.key(fmt.Sprintf("%s/%08d%s", revisionDir, id, revisionSuffix))
}

func (l layout) snapshotKey(id string) string {
	n, _ := strconv.Atoi(id) // What is no number names no snapshot, and neither does 0.
	return l.key(fmt.Sprintf("%s/%08d%s", snapshotDir, n, snapshotSuffix))
}
