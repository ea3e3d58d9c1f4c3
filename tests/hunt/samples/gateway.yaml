openapi: 3.1.0
info: {title: Shelves, version: "1"}
paths:
  /shelves/{id}:
    put:
      parameters:
        - {name: id, in: path, required: true, schema: {const: 1}}
        - name: sizes
          in: query
          schema: {type: array, items: {type: integer, minimum: 0}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                genre: {enum: [poetry, travel]}
                tags: {type: array, items: {const: new, maxLength: 3}}
      responses:
        "204": {description: It is kept.}
