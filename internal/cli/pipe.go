package cli

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
)

// isClosedPipe reports whether err is a write to a standard output that nobody reads, as after `| head`.
// A broken connection to a server is EPIPE too, but is not a PathError.
func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	var failed *fs.PathError
	if !errors.As(err, &failed) || failed.Path != os.Stdout.Name() {
		return false
	}
	if runtime.GOOS == "windows" {
		return errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)
	}
	return errors.Is(err, syscall.EPIPE)
}

// shellWord quotes a path, if it needs it, for a command that the user may paste.
func shellWord(word string) string {
	if !strings.ContainsAny(word, " \t\n'\"`$&|;<>()*?[]{}#~!") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
