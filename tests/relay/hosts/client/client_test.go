package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnAnswerIsWholeOrAnError(t *testing.T) {
	text := strings.Repeat("x", 5000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Write([]byte(text))
	}))
	defer server.Close()
	status, body, err := fetch(server.URL + "/report")
	t.Log("outcome:", status, err)
	if status == 200 && string(body) != text {
		t.Fatal("the body is short:", len(body))
	}
}
