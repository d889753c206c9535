// Aliases reports the breaks that apidiff cannot see: those inside a type that a public
// package takes from an internal one by an alias, and in the constants of such a type.
//
//	usage: go run . OLD.export NEW.export
package main

import (
	"archive/zip"
	"fmt"
	"go/token"
	"go/types"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
)

func main() {
	old, now := read(os.Args[1]), read(os.Args[2])
	for _, name := range slices.Sorted(maps.Keys(old)) {
		owner := name[:strings.LastIndexByte(name, '.')]
		if now[name] == "" && now[owner] != "" { // apidiff reports a type that is gone
			fmt.Printf("- %s: removed\n", name)
		} else if now[name] != "" && now[name] != old[name] {
			fmt.Printf("- %s: changed from %s to %s\n", name, old[name], now[name])
		}
	}
}

// read describes the public constants, types, fields and methods in a file from "apidiff -m -w", by name.
func read(path string) map[string]string {
	archive := must(zip.OpenReader(path))
	defer archive.Close()
	api := map[string]string{}
	for _, entry := range archive.File {
		importPath, isPackage := strings.CutSuffix(entry.Name, ".x")
		if !isPackage || strings.Contains(importPath, "/internal/") {
			continue
		}
		p := must(gcexportdata.Read(must(entry.Open()), token.NewFileSet(), map[string]*types.Package{}, importPath))
		for _, name := range p.Scope().Names() {
			if !token.IsExported(name) {
				continue
			}
			switch object := p.Scope().Lookup(name).(type) {
			case *types.Const:
				api[p.Name()+"."+name] = object.Val().ExactString()
			case *types.TypeName:
				describe(api, p.Name()+"."+name, object.Type())
			}
		}
	}
	return api
}

func describe(api map[string]string, name string, t types.Type) {
	var members []types.Object
	api[name] = spell(t.Underlying()) // an interface that gains a method breaks those who implement it
	if s, ok := t.Underlying().(*types.Struct); ok {
		api[name] = "struct"
		for field := range s.Fields() {
			members = append(members, field)
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		members = append(members, method.Obj())
	}
	for _, member := range members {
		if member.Exported() {
			api[name+"."+member.Name()] = spell(member.Type())
		}
	}
}

// spell leaves out packages, between which a type may have moved.
func spell(t types.Type) string {
	return types.TypeString(t, func(*types.Package) string { return "" })
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
