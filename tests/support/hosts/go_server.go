// Serves the folder of its second argument at the address of its first.
//
// With a third, it fetches each file from a second listener of its own, over a new connection, and
// collects garbage without a pause, so that its threads are preempted by signals all the time.
package main

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime/debug"
)

func behindItself(files http.Handler) http.Handler {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go http.Serve(listener, files)
	go func() {
		for {
			debug.FreeOSMemory()
		}
	}()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listener.Addr().String()})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorLog = log.New(io.Discard, "", 0) // clients that are cut off are no news
	return proxy
}

func main() {
	files := http.FileServer(http.Dir(os.Args[2]))
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Addresses", r.RemoteAddr+" "+r.Context().Value(http.LocalAddrContextKey).(net.Addr).String())
		files.ServeHTTP(w, r)
	})
	if len(os.Args) > 3 {
		handler = behindItself(handler)
	}
	log.Fatal(http.ListenAndServe(os.Args[1], handler))
}
