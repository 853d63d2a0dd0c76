package launcher

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestImportsRunOneWay keeps the launcher's code and the node's apart. It reads
// the files of every system, since a build sees only those of its own.
func TestImportsRunOneWay(t *testing.T) {
	mayImport := map[string][]string{
		"base": {"base"},
		"wire": {"base", "wire"},
		"plan": {"base", "wire", "plan"},
		"head": {"base", "wire", "plan", "head"},
		"node": {"base", "wire", "plan", "node"},
	}
	checked := 0
	err := filepath.WalkDir("internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		side := strings.Split(path, "/")[1]
		for _, spec := range file.Imports {
			if _, target, isOurs := strings.Cut(strings.Trim(spec.Path.Value, `"`), "/launcher/internal/"); isOurs {
				if checked++; !slices.Contains(mayImport[side], strings.Split(target, "/")[0]) {
					t.Errorf("%s imports %s", path, target)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("%d imports were checked: %v", checked, err)
	}
}
