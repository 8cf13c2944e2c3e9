# What real specs get wrong or do oddly, in one place.
openapi: 3.0.1
info: {title: Plant, version: 2019-04-01}
servers:
  - url: /elsewhere
x-paging: &paging
  in: query
  schema: {type: integer, minimum: 0, exclusiveMinimum: true}
paths:
  x-note: not a path
  /assets:
    get:
      operationId: findAssets
      servers: [{url: /nor-here}]
      parameters:
        - {<<: *paging, name: $top}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array}}
        - {name: sites, in: query, style: pipeDelimited, schema: {type: array}}
        - {name: filter, in: query, style: deepObject, explode: true, schema: {type: object}}
        - {name: extra, in: query, schema: {type: object}}
        - {name: where, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: "page[size]", in: query, schema: {type: integer}}
        - {name: situação, in: query, schema: {type: string, enum: [on, no, 2020-01-01]}}
      responses: {200: {$ref: "errors.yaml#/never-read"}}
  /assets/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
      - {name: dry, in: query, schema: {type: string}}
    put:
      operationId: saveAsset
      parameters:
        - {name: dry, in: query, schema: {type: boolean}}
        - {name: If-Match, in: header, schema: {type: string}}
        - {name: X-Plant, in: header, required: true, schema: {type: string}}
        - {name: X-Debug, in: header, schema: {type: string}}
        - {name: Accept, in: header, required: true, schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Asset"}
    delete: {operationId: twice}
  /workorders/{id}/comments:
    get: {operationId: twice}
    post:
      parameters:
        - {name: tenant_id, in: query, schema: {type: string}}
      requestBody:
        content:
          application/json;charset=UTF-8:
            schema:
              required: [text]
              properties: {text: {type: string, required: true}, tenant_id: {type: string}}
  /parts:
    post:
      operationId: addPart
      requestBody:
        required: true
        content: {"*/*": {schema: {$ref: "#/components/schemas/Part"}}}
  /photos:
    post:
      operationId: upload
      requestBody: {content: {multipart/form-data: {schema: {type: object}}}}
    get:
      operationId: asUser
      parameters: [{name: X-User-Id, in: header, required: true}]
    put:
      operationId: dangling
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Gone"}}}}
    patch:
      operationId: mistyped
      parameters: [{name: size, in: query, schema: {type: int}}]
    delete:
      operationId: circular
      parameters: [{$ref: "#/components/parameters/Loop"}]
  /../admin:
    get: {operationId: outside}
components:
  parameters:
    Id: {name: id, in: path, schema: {type: integer}}
    Loop: {$ref: "#/components/parameters/Loop"}
  requestBodies:
    Asset:
      required: true
      content:
        application/xml: {}
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Record"
              - required: [name, created]
                properties:
                  name: {type: string, pattern: "[^]"}
                  state: {type: string, enum: [up, down], nullable: true}
                  parent: {nullable: true, allOf: [{$ref: "#/components/schemas/Place"}]}
  schemas:
    Record:
      type: object
      properties:
        id: {type: integer}
        created: {type: string, readOnly: true}
    Place:
      type: object
      required: [code, path]
      properties:
        code: {type: string}
        path: {type: string, readOnly: true}
        within: {$ref: "#/components/schemas/Place"}
    Part:
      required: [kind]
      discriminator: {propertyName: kind}
      oneOf: [{$ref: "#/components/schemas/Bolt"}, {$ref: "#/components/schemas/Seal"}]
    Bolt:
      allOf: [{$ref: "#/components/schemas/Part"}, {properties: {size: {type: number}}}]
    Seal:
      allOf: [{$ref: "#/components/schemas/Part"}, {properties: {size: {type: string}}}]
