package jsscan

import (
	"strings"
	"testing"
)

var cases = map[string]string{
	`import a, {b as c} from "./1"; import * as d from '../2'; import "/3"`:  "./1 ../2 /3",
	`import{a}from"./1";export*from"./2";export{b as c}from"https://a/3"`:    "./1 ./2 https://a/3",
	"import {\n a, // from './no'\n \"b-c\" as from\n} /* x */ from './1'":   "./1",
	`import data from "./1.json" with {type: "json"}; import lit from "lit"`: "./1.json",
	`import("./no"); import.meta.resolve("./no"); a.import
	"./no"; export const from = "./no"; export default "./no"`: "",
	`// import "./no"
	/* import "./no" */ "import './no'"; import "./1"`: "./1",
	"`import './no' ${ {a: `${'`'}`}.a } import './no'`; import './1'":             "./1",
	`a = /["'/]import "\/no"/; b = c / d; import "./1"; e = (f) / 2; import "./2"`: "./1 ./2",
	`import "./1\`: "",
}

func TestImports(t *testing.T) {
	for code, want := range cases {
		var got []string
		for _, url := range Imports([]byte(code)) {
			got = append(got, string(url))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\n got %q, want %q", code, got, want)
		}
	}
}

func FuzzImports(f *testing.F) {
	for code := range cases {
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code string) {
		for at, url := range Imports([]byte(code)) {
			if !strings.Contains(code[at:], string(url)) {
				t.Errorf("%q is not at %d", url, at)
			}
		}
	})
}
