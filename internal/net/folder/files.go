package folder

import (
	"io/fs"
	"os"
)

// Files returns the files below root. Unlike [os.Root.FS], it opens names that are not UTF-8.
func Files(root *os.Root) fs.FS { return rootFiles{root} }

type rootFiles struct{ root *os.Root }

func (f rootFiles) Open(name string) (fs.File, error) { return f.root.Open(name) }

func (f rootFiles) Stat(name string) (fs.FileInfo, error) { return f.root.Stat(name) }
