package xpath

import (
	"math"
	"slices"
)

var arithmetic = map[string]func(a, b float64) float64{
	"+":   func(a, b float64) float64 { return a + b },
	"-":   func(a, b float64) float64 { return a - b },
	"*":   func(a, b float64) float64 { return a * b },
	"div": func(a, b float64) float64 { return a / b },
	"mod": math.Mod,
}

var relations = map[string]func(a, b float64) bool{
	"=":  func(a, b float64) bool { return a == b },
	"!=": func(a, b float64) bool { return a != b },
	"<":  func(a, b float64) bool { return a < b },
	"<=": func(a, b float64) bool { return a <= b },
	">":  func(a, b float64) bool { return a > b },
	">=": func(a, b float64) bool { return a >= b },
}

func operation(operator string, a, b expr) expr {
	e := expr{kind: boolKind, needs: a.needs | b.needs}
	switch calculate := arithmetic[operator]; {
	case calculate != nil:
		e.kind, e.eval = numberKind, func(c context) any { return calculate(a.number(c), b.number(c)) }
	case operator == "or":
		e.eval = func(c context) any { return a.truth(c) || b.truth(c) }
	case operator == "and":
		e.eval = func(c context) any { return a.truth(c) && b.truth(c) }
		e.maxPosition = max(a.maxPosition, b.maxPosition)
	default:
		e.eval = comparison(operator, a, b)
		if a.isPosition && b.isLiteral && b.kind == numberKind && (operator == "=" || operator[0] == '<') {
			e.maxPosition = int(min(b.number(context{}), math.MaxInt32))
		}
	}
	return e
}

// comparison follows section 3.4 of XPath 1.0: nodes compare true if any one of them does.
func comparison(operator string, a, b expr) func(context) any {
	equality, related := operator == "=" || operator == "!=", relations[operator]
	withBool := a.kind == boolKind || b.kind == boolKind
	asText := equality && !withBool && a.kind != numberKind && b.kind != numberKind
	operands := func(e expr, c context) []any {
		switch {
		case withBool && (equality || e.kind == nodesKind):
			return []any{e.truth(c)}
		case e.kind != nodesKind:
			return []any{e.eval(c)}
		}
		var values []any
		for _, n := range e.nodes(c) {
			values = append(values, n.String())
		}
		return values
	}
	return func(c context) any {
		right := operands(b, c)
		return slices.ContainsFunc(operands(a, c), func(x any) bool {
			return slices.ContainsFunc(right, func(y any) bool {
				if asText {
					return (x == y) == (operator == "=")
				}
				return related(toNumber(x), toNumber(y))
			})
		})
	}
}
