// Package plainquit makes QUIT end the command as it ends any program, without
// Go's stack dump, until a job asks for the signal. It imports next to nothing, so
// that it is initialized before the command's other packages.
package plainquit
