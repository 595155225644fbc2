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
		routes = append(routes, RouteInfo{r.method, r.path, string(r.role), names.Fields(reflect.TypeOf(r.endpoint).In(2))})
	}
	return routes
}
