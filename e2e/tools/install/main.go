// Command install prints the path of each named program, and installs those that are missing.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/belay/belay/e2e/tools"
)

func main() {
	for _, program := range os.Args[1:] {
		path, err := tools.Find(context.Background(), program)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(path)
	}
}
