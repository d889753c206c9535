package extract

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/registry"
	"github.com/theory/jsonpath/spec"
)

// The JSONPath library compares numbers as float64, in which neighbouring 19-digit IDs are
// equal. So a filter's "a < b" is compiled as "order(a, b) < order(b, a)", where order gives
// -1, 0 or 1 for two numbers, and otherwise its first argument.

const operand = `([@$](?:\s*(?:\.[\pL\pN_\x{80}-\x{10ffff}]+|\[[\s\d_-]*\]))*|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)`

var comparison = regexp.MustCompile(operand + `\s*([=!]=|[<>]=?)\s*` + operand)

func withExactComparisons(source string) string {
	argument := func(text string) string {
		if text[0] == '@' || text[0] == '$' {
			return text
		}
		return fmt.Sprintf("number(%q)", text) // the library's own literals end at 2^63
	}
	var out strings.Builder
	end := 0
	for _, at := range comparison.FindAllStringSubmatchIndex(maskQuoted(source), -1) {
		a, b := argument(source[at[2]:at[3]]), argument(source[at[6]:at[7]])
		fmt.Fprintf(&out, "%sorder(%s,%s)%sorder(%s,%s)", source[end:at[0]], a, b, source[at[4]:at[5]], b, a)
		end = at[1]
	}
	return out.String() + source[end:]
}

var exactParser = func() *jsonpath.Parser {
	functions := registry.New()
	register := func(name string, count int, call func(args []spec.PathValue) spec.PathValue) {
		_ = functions.Register(name, spec.FuncValue, func(args []spec.FuncExprArg) error { // it fails only for a name in use
			if len(args) != count || slices.ContainsFunc(args, func(arg spec.FuncExprArg) bool { return !arg.ConvertsTo(spec.FuncValue) }) {
				return errors.New("wrong arguments")
			}
			return nil
		}, call)
	}
	register("number", 1, func(args []spec.PathValue) spec.PathValue {
		return spec.Value(json.Number(fmt.Sprint(valueOf(args[0]))))
	})
	register("order", 2, func(args []spec.PathValue) spec.PathValue {
		a, firstIsNumber := valueOf(args[0]).(json.Number)
		if b, isNumber := valueOf(args[1]).(json.Number); isNumber && firstIsNumber {
			return spec.Value(compareNumbers(a, b))
		}
		return args[0]
	})
	return jsonpath.NewParser(jsonpath.WithRegistry(functions))
}()

func valueOf(arg spec.PathValue) any {
	if value := spec.ValueFrom(arg); value != nil {
		return value.Value()
	}
	return nil
}

// compareNumbers is exact for integers within the range of a float64.
func compareNumbers(a, b json.Number) int {
	x, err := a.Float64()
	y, _ := b.Float64()
	if x == y && a != b && err == nil {
		i, firstIsInteger := new(big.Int).SetString(string(a), 10)
		if j, isInteger := new(big.Int).SetString(string(b), 10); isInteger && firstIsInteger {
			return i.Cmp(j)
		}
	}
	return cmp.Compare(x, y)
}
