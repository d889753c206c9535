package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// recipe is "recipe HEADING". It writes the commands under that heading of
// docs/recipes.md to recipe.sh.
func recipe(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: recipe HEADING")
	}
	doc, err := os.ReadFile("../../docs/recipes.md")
	ts.Check(err)
	_, section, _ := strings.Cut(string(doc), "\n## "+args[0]+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var commands []byte
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		commands = append(commands, block[1]...)
	}
	if len(commands) == 0 {
		ts.Fatalf("no commands under %q", args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs("recipe.sh"), commands, 0o600))
}
