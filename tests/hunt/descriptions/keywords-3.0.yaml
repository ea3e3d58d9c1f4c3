# Each keyword that a request of OpenAPI 3.0 must heed, and each kind of body.
openapi: 3.0.3
info: {title: Keywords, version: "1"}
paths:
  /numbers:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [bounded, open, step, small]
              properties:
                bounded: {type: integer, minimum: -5, maximum: 700}
                open: {type: integer, minimum: 0, maximum: 90, exclusiveMinimum: true, exclusiveMaximum: true}
                step: {type: number, multipleOf: 0.25, minimum: 1, maximum: 9}
                small: {type: integer, format: int32}
                real: {type: number, minimum: 0, exclusiveMinimum: true}
  /texts:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, sized, code, colour, day, mail, address, key, maybe]
              properties:
                id: {type: integer, readOnly: true}
                sized: {type: string, minLength: 2, maxLength: 40}
                code: {type: string, pattern: '^(AB|c)-\d{2,4}[x-z]?\.[^a-y]+$', maxLength: 30}
                colour: {type: string, enum: [red, green]}
                day: {type: string, format: date}
                mail: {type: string, format: email}
                address: {type: string, format: ipv4}
                key: {type: string, format: uuid}
                maybe: {type: string, nullable: true}
  /combined:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [all, any, one, set, tree]
              properties:
                all:
                  allOf:
                    - {type: object, required: [a], properties: {a: {type: integer, minimum: 3}}}
                    - {required: [b], properties: {a: {maximum: 4}, b: {type: boolean}}}
                any: {anyOf: [{type: boolean}, {type: string, maxLength: 1}]}
                one:
                  oneOf:
                    - {type: integer, multipleOf: 2, minimum: 1, maximum: 12}
                    - {type: integer, multipleOf: 3, minimum: 1, maximum: 12}
                set: {type: array, minItems: 2, maxItems: 3, uniqueItems: true, items: {enum: [1, 2, 3]}}
                other: {type: string, not: {enum: [sample]}}
                map: {type: object, minProperties: 1, additionalProperties: {type: integer}}
                tree: {$ref: "#/components/schemas/Tree"}
  /form:
    post:
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/Form"}}
  /upload:
    post:
      requestBody:
        required: true
        content:
          multipart/form-data: {schema: {$ref: "#/components/schemas/Form"}}
  /search/{word}:
    get:
      parameters:
        - {name: word, in: path, required: true, schema: {type: string}}
        - {name: q, in: query, required: true, schema: {type: string}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: X-Trace, in: header, schema: {type: array, items: {type: string}}}
        - {name: theme, in: cookie, schema: {type: string}}
        - name: where
          in: query
          content:
            application/json: {schema: {type: object, properties: {near: {type: number}}}}
components:
  schemas:
    Tree:
      type: object
      required: [children]
      properties:
        children: {type: array, items: {$ref: "#/components/schemas/Tree"}}
    Form:
      type: object
      required: [name, age]
      properties:
        name: {type: string}
        age: {type: integer, minimum: 0}
        tags: {type: array, items: {type: string}}
