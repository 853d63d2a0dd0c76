package talkative

import "testing"

// Programs that do call Declare are in the end-to-end tests.
func TestAProgramThatNeverDeclaresIsSilent(t *testing.T) {
	if IsDeclared() {
		t.Error("the type exists without Declare")
	}
}
