package main

import (
	"context"
	"fmt"
)

const mostSteps = 5_000_000

// budget ends a script after mostSteps instructions: the interpreter calls Done before each one.
// Unlike a deadline it does not depend on the machine's load, so the host may cache the failure.
type budget struct {
	context.Context
	steps int
	spent chan struct{}
}

func newBudget() *budget {
	spent := make(chan struct{})
	close(spent)
	return &budget{Context: context.Background(), spent: spent}
}

func (b *budget) Done() <-chan struct{} {
	if b.steps++; b.steps > mostSteps {
		return b.spent
	}
	return nil
}

func (b *budget) Err() error {
	if b.steps > mostSteps {
		return fmt.Errorf("it did not end within %d steps; look for an endless loop", mostSteps)
	}
	return nil
}
