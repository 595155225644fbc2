package api

import (
	"reflect"

	"github.com/signalbox-hq/signalbox/internal/names"
)

// RouteInfo is what the tests compare with the OpenAPI description.
type RouteInfo struct {
	Method, Path, Role string
	Fields             []string
}

func Routes() (routes []RouteInfo) {
	for _, r := range new(server).routes() {
		info := RouteInfo{Method: r.method, Path: r.path, Role: string(r.role)}
		if typed := reflect.TypeOf(r.endpoint); typed.Kind() == reflect.Func {
			info.Fields = names.Fields(typed.In(2))
		}
		routes = append(routes, info)
	}
	return routes
}
