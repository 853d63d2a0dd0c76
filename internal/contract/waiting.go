package contract

// WaitingFile is the name of a memfd that a locale with the runtime may hold open.
// Its first line is the call that the locale waits in, or empty if there is none.
const WaitingFile = "golaunch-waiting"
