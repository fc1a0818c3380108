package tools

import (
	"os"
	"syscall"
)

// attributes can hide that the user is root, which PostgreSQL refuses to run as, in a user namespace.
func attributes(notRoot bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if notRoot && os.Geteuid() == 0 {
		mapping := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = mapping
		attributes.GidMappings = mapping
	}
	return attributes
}
