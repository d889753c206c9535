package render

import (
	"encoding/json"
	"sync/atomic"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

// pauseWorkers makes each new worker wait for prepareWorker. Its messages then
// travel within its parent's, since chromedp cannot send on a session that it did not open.
var pauseWorkers = target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(false), Filter: target.Filter{{Type: "worker"}}}

// messages numbers the commands to workers. Chromium drops one that has the number of another in progress.
var messages atomic.Int32

// A sender gives a command to a tab or a worker. One that fails has lost it.
type sender func(method string, params any)

// worker returns the sender for one that t's page has started.
func (t *tab) worker(id target.SessionID) sender {
	return sender(func(method string, params any) { _ = t.session.Call(t.ctx, method, params, nil) }).to(id)
}

// to returns the sender for a worker that parent's target has started.
func (parent sender) to(worker target.SessionID) sender {
	return func(method string, params any) {
		message, _ := json.Marshal(map[string]any{"id": messages.Add(1), "method": method, "params": params}) // they hold only plain data
		parent("Target.sendMessageToTarget", map[string]any{"sessionId": worker, "message": string(message)})
	}
}

// prepareWorker runs cookies.js in a worker before its own script.
func prepareWorker(worker sender) {
	worker(runtime.Evaluate.Method, map[string]string{"expression": cookiesJS})
	worker(target.SetAutoAttach.Method, pauseWorkers)
	worker(runtime.RunIfWaitingForDebugger.Method, struct{}{})
}

// hearWorker takes a worker's message, which may tell of a worker of its own.
func hearWorker(worker sender, message string) {
	var event struct {
		Method string
		Params target.EventReceivedMessageFromTarget
	}
	_ = json.Unmarshal([]byte(message), &event) // any other is of no interest
	switch event.Method {
	case "Target.attachedToTarget":
		prepareWorker(worker.to(event.Params.SessionID))
	case "Target.receivedMessageFromTarget":
		hearWorker(worker.to(event.Params.SessionID), event.Params.Message)
	}
}
