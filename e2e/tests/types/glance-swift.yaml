resources:
  image:
    type: OS::Glance::Image
    properties:
      disk_format: raw
      container_format: bare
      data: four
      tags: [a, b]
      os_distro: debian
      extra_properties: {hw_disk_bus: scsi, weight: 1}
    cloud: image /images/$id
    shows: {status: active, size: 4, tags: [a, b], os_distro: debian, hw_disk_bus: scsi, weight: "1"}
    tamper: [DELETE, /images/$id/tags/a]
    update:
      properties:
        tags: [c]
        os_distro: null
        extra_properties: {weight: 2}
        visibility: shared
        members: [$user]
        active: false
      shows: {status: deactivated, tags: [c], os_distro: null, hw_disk_bus: null, weight: "2", visibility: shared}
    replace: {properties: {data: null, data_base64: AAECAwQ=}, shows: {size: 5}}
  container:
    type: OS::Swift::Container
    properties:
      name: first é
      X-Container-Read: ".r:*, .rlistings"
      X-Container-Meta: {Web-Index: index.html, old_key: 1}
    cloud: object-store /$id
    shows: {x-container-read: ".r:*,.rlistings", x-container-meta-web-index: index.html}
    attributes: {DomainName: 127.0.0.1, ObjectCount: "0"}
    tamper: [DELETE, ""]
    update:
      properties: {X-Container-Read: null, X-Container-Meta: {Web-Error: error.html}}
      shows: {x-container-read: null, x-container-meta-web-index: null, x-container-meta-web-error: error.html}
    replace: {properties: {name: second}}
