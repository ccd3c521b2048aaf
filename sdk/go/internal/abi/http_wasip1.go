package abi

import (
	"fmt"
	"slices"

	"wasmop.dev/sdk/internal/wire"
)

const (
	otherMethod  = 9
	streamClosed = 1
	// The most that blocking-write-and-flush takes.
	writeSize = 4096
	readSize  = 64 << 10
	broken    = "the connection broke"
)

type (
	none = struct{}
	// made is a result that holds a resource's handle.
	made = wire.Result[uint32, none]

	streamError struct {
		Case   wire.Case
		Handle uint32
	}

	// errorCode lists the payloads that decide its size, and the one that has a message.
	errorCode struct {
		Case       wire.Case
		BodySize   *uint64 `case:"17"`
		HeaderSize *struct {
			Name *string
			Size *uint32
		} `case:"22"`
		Internal *string `case:"38"`
	}
)

const requestDenied = 15

type httpAnswer = wire.Answer[wire.HTTPResponse]

var refuse = wire.Refuse[wire.HTTPResponse]

func (code errorCode) answer() httpAnswer {
	switch {
	case code.Case == requestDenied:
		return refuse(wire.Denied, "the URL is not in permissions.http, or this call may only GET and HEAD")
	case code.Internal != nil:
		return refuse(wire.Unavailable, *code.Internal)
	}
	return refuse(wire.Unavailable, fmt.Sprintf("wasi:http failed with error-code %d", code.Case))
}

// Send drops every resource that it makes, because an instance may hold only a few hundred.
func (imports) Send(request wire.HTTPRequest) httpAnswer {
	fields := cross[wire.Result[uint32, uint8]](func(out uint32) {
		address, count := send(request.Headers)
		fieldsFromList(address, count, out)
	})
	if fields.Case == wire.Failed {
		return refuse(wire.Invalid, "a header is malformed or forbidden")
	}
	outgoing := newRequest(fields.Ok)
	scheme := slices.Index([]string{"http", "https"}, request.Scheme)
	if scheme < 0 ||
		setScheme(outgoing, true, uint32(scheme), "") ||
		setMethod(outgoing, otherMethod, valid(request.Method)) ||
		setAuthority(outgoing, true, valid(request.Authority)) ||
		setPath(outgoing, true, valid(request.Path)) {
		dropRequest(outgoing)
		return refuse(wire.Invalid, "the method or the URL is malformed; a URL starts with http:// or https://")
	}
	body := part(requestBody, outgoing)
	pending := cross[wire.Result[uint32, errorCode]](func(out uint32) { handle(outgoing, false, 0, out) })
	if pending.Case == wire.Failed {
		dropOutgoingBody(body)
		return pending.Err.answer()
	}
	defer dropFuture(pending.Ok)
	sent := writeBody(body, request.Body)

	ready := subscribe(pending.Ok)
	block(ready)
	dropPollable(ready)
	// The future is ready and is asked once, so the outer option and result hold something.
	response := cross[*wire.Result[wire.Result[uint32, errorCode], none]](func(out uint32) {
		futureGet(pending.Ok, out)
	}).Ok
	// A request that was refused also fails to send, and the refusal says more.
	if response.Case == wire.Failed {
		return response.Err.answer()
	}
	defer dropResponse(response.Ok)
	if !sent {
		return refuse(wire.Unavailable, broken)
	}
	return readResponse(response.Ok)
}

// part takes a body or a stream from its owner, which fails only the second time.
func part(take func(owner, out uint32), owner uint32) uint32 {
	return cross[made](func(out uint32) { take(owner, out) }).Ok
}

func writeBody(body uint32, data []byte) (sent bool) {
	stream := part(bodyWrite, body)
	for chunk := range slices.Chunk(data, writeSize) {
		written := cross[wire.Result[none, streamError]](func(out uint32) {
			address, length := send(chunk)
			writeAndFlush(stream, address, length, out)
		})
		if written.Case == wire.Failed {
			written.Err.drop()
			dropOutputStream(stream)
			dropOutgoingBody(body)
			return false
		}
	}
	dropOutputStream(stream)
	return cross[wire.Result[none, errorCode]](func(out uint32) { bodyFinish(body, false, 0, out) }).Case != wire.Failed
}

func readResponse(response uint32) httpAnswer {
	fields := responseHeaders(response)
	whole := wire.HTTPResponse{
		Status:  int(responseStatus(response)),
		Headers: cross[[]wire.Header](func(out uint32) { fieldsEntries(fields, out) }),
	}
	dropFields(fields)
	body := part(responseConsume, response)
	defer dropIncomingBody(body)
	stream := part(bodyStream, body)
	defer dropInputStream(stream)
	for {
		chunk := cross[wire.Result[[]byte, streamError]](func(out uint32) { blockingRead(stream, readSize, out) })
		switch {
		case chunk.Case != wire.Failed:
			whole.Body = append(whole.Body, chunk.Ok...)
		case chunk.Err.Case == streamClosed:
			return httpAnswer{Ok: whole}
		default:
			chunk.Err.drop()
			return refuse(wire.Unavailable, broken)
		}
	}
}

func (e streamError) drop() {
	if e.Case != streamClosed {
		dropError(e.Handle)
	}
}
