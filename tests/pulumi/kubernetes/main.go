// Command pulumi-resource-kubernetes is Pulumi's Kubernetes provider, for tests. Its own command
// embeds generated files that the Go module lacks, so this one reads the schema from beside itself.
package main

import (
	"log"
	"os"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

func main() {
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	schema, err := os.ReadFile(self + ".json")
	if err != nil {
		log.Fatal(err)
	}
	provider.Serve("kubernetes", "4.24.0", schema, nil)
}
