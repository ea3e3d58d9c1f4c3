// Fetches the URL of its argument, and prints the status and the size, or else the error.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// It takes a short body for a whole one, which is a bug for hunt to find.
func fetch(url string) (int, []byte, error) {
	response, err := (&http.Client{Timeout: 2 * time.Second}).Get(url)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, body, nil
}

func main() {
	if status, body, err := fetch(os.Args[1]); err != nil {
		fmt.Println(err)
	} else {
		fmt.Println(status, len(body))
	}
}
