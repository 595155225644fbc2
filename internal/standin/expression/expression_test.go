package expression_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
)

type object = map[string]any

type scope struct{}

func (scope) Now() time.Time { return time.Date(2027, time.March, 1, 18, 4, 5, 120e6, time.UTC) }

func (scope) Read(expression.Source, string) (any, error) {
	return object{"Name": "load", "nothing": nil, "list": []any{"a", "b"}, "sly": "@add(1,1)", "my-key": 1.0}, nil
}

func TestValues(t *testing.T) {
	for source, want := range (object{
		"plain a@b":                               "plain a@b",
		" @item()":                                " @item()",
		"@@item()":                                "@item()",
		"@@{x} and @@{y}":                         "@{x} and @{y}",
		"@{1}":                                    "1",
		"@{'}'}, @{null}, @{true}, @{-1.5}":       "}, , True, -1.5",
		"@'it''s'":                                "it's",
		"@'true'":                                 "true",
		"@ITEM().name":                            "load",
		"@item().my-key":                          1.0,
		"@item()['list'][1]":                      "b",
		"@item()?.gone?.deeper":                   nil,
		"@item().list?[2]":                        nil,
		"@item().sly":                             "@add(1,1)",
		"@if(\n not(FALSE), 'a', 'b')":            "a",
		"@and(true, or(false, false))":            false,
		"@equals(json('[1]'), array(1))":          true,
		"@equals(true, 1)":                        true,
		"@equals('a', 'A')":                       false,
		"@coalesce(null, '', 'x')":                "",
		"@greater('b', 'a')":                      true,
		"@lessOrEquals(2, 10)":                    true,
		"@sub(mul(2, 3), add(1, 0.5))":            4.5,
		"@string(9007199254740992)":               "9007199254740992",
		`@string(json('{"t":1798761600000001}'))`: `{"t":1798761600000001}`,
		"@int(' 42')":                             42.0,
		"@bool('True')":                           true,
		"@bool(0)":                                false,
		"@concat(toUpper('a'), toLower('B'), trim(' c '), 1)": "Abc1",
		"@replace('aAa', 'a', '-')":                           "-A-",
		"@substring('héllo', 1, 3)":                           "éll",
		"@indexOf('héllo', 'L')":                              2.0,
		"@and(startsWith('Hello', 'he'), endsWith('a', 'A'))": true,
		"@join(split('a,b', ','), '+')":                       "a+b",
		"@uriComponent('a b/c+')":                             "a%20b%2Fc%2B",
		"@length(guid())":                                     36.0,
		"@contains('Hello', 'hell')":                          false,
		"@contains(item(), 'nothing')":                        true,
		"@contains(item().list, 'b')":                         true,
		"@empty(json('{}'))":                                  true,
		"@concat(first('abc'), last(item().list))":            "ab",
		"@first(json('[]'))":                                  nil,
		"@union(createArray(1, 2), createArray(2, 3))":        []any{1.0, 2.0, 3.0},
		`@union(json('{"a":1,"b":1}'), json('{"b":2}'))`:      object{"a": 1.0, "b": 2.0},
		"@utcNow()": "2027-03-01T18:04:05.1200000Z",
		"@utcNow('yyyy/MM/dd ''at'' HH:mm:ss.fff')":         "2027/03/01 at 18:04:05.120",
		"@addDays(utcNow(), -1, 'yyyyMMdd')":                "20270228",
		"@formatDateTime('2027-01-01T02:00:00+01:00', 's')": "2027-01-01T01:00:00",
		"@addHours('2027-01-01', 25)":                       "2027-01-02T01:00:00.0000000Z",
	}) {
		got, err := expression.Evaluate(source, scope{})
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		"@":                                    "not valid",
		"@1 + 1":                               "not valid",
		`@concat("a")`:                         "not valid",
		"@{item()":                             "no closing brace",
		"@item().gone":                         "no member 'gone'",
		"@item()?.gone.deeper":                 "from a value of type Null",
		"@item().name?.deeper":                 "from a value of type String",
		"@item().list[2]":                      "no member '2'",
		"@if(true, 1, item().gone)":            "no member 'gone'",
		"@or(true, item().gone)":               "no member 'gone'",
		"@coalesce(1, item().gone)":            "no member 'gone'",
		"@and(true, true, true)":               "expected 2 arguments",
		"@and(true, 'true')":                   "expected Boolean, not String",
		"@if(1, 2, 3)":                         "expected Boolean, not Integer",
		"@greater('2', 1)":                     "expected String",
		"@empty(null)":                         "not Null",
		"@toLower(null)":                       "expected String, not Null",
		"@substring('abc', 1, 3)":              "do not lie within",
		"@substring('abc', 0.5, 1)":            "expected Integer, not Float",
		"@mul(json('1e308'), 10)":              "too large",
		"@int('1.5')":                          "not an integer",
		"@bool('yes')":                         "not a boolean",
		"@addDays('yesterday', 1)":             "not an ISO 8601",
		"@utcNow('D')":                         "does not know the date format",
		"@'" + strings.Repeat("x", 8190) + "'": "8193 characters",
	} {
		_, err := expression.Evaluate(source, scope{})
		assert.ErrorContains(t, err, want)
	}
}

func TestExpressionsAreFoundAtAnyDepth(t *testing.T) {
	got, err := expression.Evaluate(object{"@key": []any{object{"type": "Expression", "value": "@item().sly"}, "@{add(1,1)}", true}}, scope{})
	require.NoError(t, err)
	assert.Equal(t, object{"@key": []any{"@add(1,1)", "2", true}}, got)
}

func TestReferences(t *testing.T) {
	found, err := expression.References([]any{
		"@concat(activity('A').output[variables('v')], 'variables(''no'')')",
		object{"x": "@{pipeline().parameters['p']} @{pipeline()?.globalParameters?.g} @{pipeline().RunId}"},
	})
	require.NoError(t, err)
	assert.ElementsMatch(t, []expression.Reference{
		{Source: expression.Activity, Name: "A"},
		{Source: expression.Variable, Name: "v"},
		{Source: expression.Parameter, Name: "p"},
		{Source: expression.GlobalParameter, Name: "g"},
	}, found)
}
