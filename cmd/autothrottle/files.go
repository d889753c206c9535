package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// A namedFile is a path and the flag that gave it.
type namedFile struct{ flag, path string }

// checkFiles refuses an output that would overwrite an input or another output.
func (o *fetchOptions) checkFiles(outputs ...namedFile) error {
	inputs := []namedFile{{"--cookies", o.cookies}, {"--data", o.dataFile}, {"--state", o.config.State}}
	for _, list := range o.inputs {
		if list == "-" {
			list = os.Stdin.Name() // which may be a file
		}
		inputs = append(inputs, namedFile{"--input", list})
	}
	for _, out := range append(outputs, namedFile{"--trace", o.trace}, namedFile{"--report", o.report}) {
		if path := realPath(out.path); o.config.State != "" && filepath.Dir(path) == realPath(o.config.State) && frontier.IsStateFile(filepath.Base(path)) {
			inputs = append(inputs, namedFile{"--state", out.path})
		}
	}
	return o.checkFilesAgainst(inputs, outputs...)
}

func (o *paceOptions) checkFilesAgainst(inputs []namedFile, outputs ...namedFile) error {
	taken := append([]namedFile{{"--config", o.configFile}, {"--ca-file", o.tls.caFile}}, inputs...)
	for _, out := range append(outputs, namedFile{"--trace", o.trace}, namedFile{"--report", o.report}) {
		if out.path == "-" {
			return fmt.Errorf("%s needs the name of a file, not -", out.flag)
		}
		if i := slices.IndexFunc(taken, out.sameAs); i >= 0 {
			return fmt.Errorf("%s and %s both name %s", taken[i].flag, out.flag, out.path)
		}
		taken = append(taken, out)
	}
	return nil
}

func (f namedFile) sameAs(other namedFile) bool {
	if f.path == "" || other.path == "" {
		return false
	}
	a, errA := os.Stat(f.path)
	b, errB := os.Stat(other.path)
	if errA == nil && errB == nil {
		return (a.Mode().IsRegular() || a.IsDir()) && os.SameFile(a, b)
	}
	return realPath(f.path) == realPath(other.path)
}

// realPath returns the absolute path, without symbolic links, of a file that may not exist yet.
func realPath(path string) string {
	const maxLinks = 40
	for range maxLinks {
		dir, name := filepath.Split(path)
		if followed, err := filepath.EvalSymlinks(cmp.Or(dir, ".")); err == nil {
			dir = followed
		}
		path = filepath.Join(dir, name)
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if path = target; !filepath.IsAbs(target) {
			path = filepath.Join(dir, target)
		}
	}
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		if cwd, err = filepath.EvalSymlinks(cwd); err == nil {
			return filepath.Join(cwd, path)
		}
	}
	return path
}

// checkWritable finds out whether f can be written, without emptying it.
func (f namedFile) checkWritable() error {
	if info, err := os.Stat(f.path); f.path == "" || err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return nil // closing a pipe would end its reader
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", f.flag, err)
	}
	return file.Close()
}
