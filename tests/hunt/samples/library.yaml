openapi: 3.0.3
info: {title: Library, version: "1"}
servers: [{url: "https://library.example/api"}]
paths:
  /books:
    get:
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 50}}
        - name: genres
          in: query
          schema: {type: array, items: {type: string, enum: [poetry, travel]}}
      responses:
        "200":
          description: The books.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Book"}}
    post:
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Book"}}
      responses:
        "201": {$ref: "#/components/responses/Book"}
  /books/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer, minimum: 1, maximum: 3}}
    get:
      responses:
        "200": {$ref: "#/components/responses/Book"}
    delete:
      responses:
        "204": {description: It is gone.}
  /prices:
    get:
      responses:
        "200": {description: What the shop says.}
components:
  responses:
    Book:
      description: A book.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Book"}}
  schemas:
    Book:
      type: object
      required: [id, title]
      properties:
        id: {type: integer, readOnly: true}
        title: {type: string, minLength: 1, maxLength: 80}
        pages: {type: integer, minimum: 1, nullable: true}
        tags: {type: array, items: {type: string, maxLength: 12}}
        sequel: {$ref: "#/components/schemas/Book"}
