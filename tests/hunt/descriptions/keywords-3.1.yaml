# What OpenAPI 3.1 adds to those of 3.0, or says in other words.
openapi: 3.1.0
info: {title: Keywords, version: "1"}
paths:
  /newer:
    put:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [maybe, fixed, open, pair, holding, narrowed, payment]
              dependentRequired: {street: [town]}
              properties:
                maybe: {type: [string, "null"]}
                fixed: {const: 7}
                open: {type: integer, exclusiveMinimum: 0, exclusiveMaximum: 90}
                pair: {type: array, minItems: 2, prefixItems: [{type: boolean}, {type: integer}], items: false}
                holding: {type: array, items: {type: integer}, contains: {const: 5}}
                narrowed: {$ref: "#/components/schemas/Count", maximum: 3}
                street: {type: string}
                town: {type: string}
                labels:
                  type: object
                  additionalProperties: false
                  patternProperties: {"^x-[a-z]+$": {type: boolean}}
                payment:
                  type: object
                  required: [kind]
                  properties: {kind: {enum: [card, cash]}}
                  if: {properties: {kind: {const: card}}}
                  then: {required: [number], properties: {number: {type: string, pattern: '^\d{16}$'}}}
components:
  schemas:
    Count: {type: integer, minimum: 1}
