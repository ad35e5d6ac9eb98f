//! VOSI: what a service offers, and whether it is up.

use super::service::Service;
use super::xml::{XSI, Xml};

const CAPABILITIES: [(&str, &str); 3] = [
    ("ivo://ivoa.net/std/UWS#rest-1.1", "async"),
    ("ivo://ivoa.net/std/VOSI#capabilities", "capabilities"),
    ("ivo://ivoa.net/std/VOSI#availability", "availability"),
];

pub(super) async fn capabilities(service: Service) -> Xml {
    let mut xml = Xml::new();
    let own = ("xmlns:vosi", "http://www.ivoa.net/xml/VOSICapabilities/v1.0");
    xml.open("vosi:capabilities", &[own, ("xmlns:vs", "http://www.ivoa.net/xml/VODataService/v1.1"), XSI]);
    for (standard, path) in CAPABILITIES {
        xml.open("capability", &[("standardID", standard)]);
        xml.optional("description", service.task.description.as_ref().filter(|_| path == "async"));
        xml.open("interface", &[("xsi:type", "vs:ParamHTTP"), ("role", "std")]);
        xml.leaf("accessURL", &[("use", "full")], &format!("{}/{path}", service.url));
        xml.close();
        xml.close();
    }
    xml
}

pub(super) async fn availability(service: Service) -> Xml {
    let (is_available, note) = match service.engine.load().await {
        _ if service.app.stopping.is_cancelled() => (false, "the server is shutting down"),
        Err(_) => (false, "the store is out of reach"),
        Ok(load) if load.tasks.get(&*service.task.name).unwrap_or(&load.total).accepting => (true, "it takes jobs"),
        Ok(_) => (true, "its queue is full, so jobs can be created but not yet run"),
    };
    let mut xml = Xml::new();
    xml.open("vosi:availability", &[("xmlns:vosi", "http://www.ivoa.net/xml/VOSIAvailability/v1.0")]);
    xml.value("vosi:available", is_available);
    xml.value("vosi:note", note);
    xml
}
