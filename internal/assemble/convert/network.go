package convert

import "strconv"

func ingress(c *conversion) {
	spec := c.spec()
	if spec.move("backend", spec, "defaultBackend") {
		ingressBackend(spec.child("defaultBackend"))
	}
	for _, rule := range spec.children("rules") {
		for _, path := range rule.child("http").children("paths") {
			path.setDefault("pathType", "ImplementationSpecific")
			ingressBackend(path.child("backend"))
		}
	}
}

func ingressBackend(backend fields) {
	if backend["serviceName"] == nil {
		return
	}
	service := backend.ensure("service")
	backend.move("serviceName", service, "name")
	port := service.ensure("port")
	name, isText := backend["servicePort"].(string)
	if number, err := strconv.ParseInt(name, 10, 32); err == nil {
		backend["servicePort"], isText = number, false
	}
	if isText {
		backend.move("servicePort", port, "name")
	} else {
		backend.move("servicePort", port, "number")
	}
}

func endpointSlice(c *conversion) {
	for _, endpoint := range c.root().children("endpoints") {
		topology := asFields(endpoint.take("topology"))
		topology.move("topology.kubernetes.io/zone", endpoint, "zone")
		if host := topology.take("kubernetes.io/hostname"); host != nil {
			endpoint.setDefault("nodeName", host)
		}
		if len(topology) > 0 {
			c.note("topology other than node and zone dropped: it can no longer be written")
		}
	}
}
