package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A namedFile is a path and the flag that gave it.
type namedFile struct{ flag, path string }

// checkFiles refuses an output that would overwrite an input or another output.
func (o *fetchOptions) checkFiles(outputs ...namedFile) error {
	var inputs []namedFile
	for _, list := range o.inputs {
		inputs = append(inputs, namedFile{"--input", list})
	}
	return o.checkFilesAgainst(inputs, outputs...)
}

func (o *paceOptions) checkFilesAgainst(inputs []namedFile, outputs ...namedFile) error {
	taken := append([]namedFile{{"--config", o.configFile}}, inputs...)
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
		return a.Mode().IsRegular() && os.SameFile(a, b)
	}
	pathA, errA := filepath.Abs(f.path)
	pathB, errB := filepath.Abs(other.path)
	return errA == nil && errB == nil && pathA == pathB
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
