// Command distribution serves CNCF Distribution with only the filesystem driver, for tests.
// Its one argument is a Distribution configuration file.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	_ "github.com/distribution/distribution/v3/registry/auth/token"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: distribution CONFIG")
	}
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config, err := configuration.Parse(file)
	if err != nil {
		log.Fatal(err)
	}
	app := handlers.NewApp(context.Background(), config)
	if tls := config.HTTP.TLS; tls.Certificate != "" {
		log.Fatal(http.ListenAndServeTLS(config.HTTP.Addr, tls.Certificate, tls.Key, app))
	}
	log.Fatal(http.ListenAndServe(config.HTTP.Addr, app))
}
