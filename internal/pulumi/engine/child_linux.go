package engine

import "syscall"

// The engine has its own process group, so that Ctrl-C reaches it once, through belay.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
