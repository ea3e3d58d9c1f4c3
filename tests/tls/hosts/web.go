// usage: web URL, which prints the status; or web ADDRESS CERT KEY, which serves.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) == 4 {
		log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3],
			http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
				fmt.Fprintln(response, "hello from a host")
			})))
	}
	response, err := http.Get(os.Args[1])
	if err != nil || response.ProtoMajor != 2 {
		log.Fatal(response, err)
	}
	fmt.Println(response.StatusCode)
}
