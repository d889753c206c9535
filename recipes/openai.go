package recipes

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/autothrottle/autothrottle"
)

func newOpenAIClient(options ...option.RequestOption) (openai.Client, error) {
	throttle, err := autothrottle.New(autothrottle.Config{Settings: autothrottle.APIDefaults()})
	if err != nil {
		return openai.Client{}, err
	}
	transport := &autothrottle.RetryTransport{
		Transport:          autothrottle.Transport{Throttle: throttle, Timeout: 10 * time.Minute},
		RepeatServerErrors: true, // every call is a POST, which the SDK would repeat too
	}
	return openai.NewClient(append(options,
		option.WithHTTPClient(&http.Client{Transport: transport}),
		option.WithMaxRetries(0), // or it would repeat what the transport has given up on
	)...), nil
}

// chat streams the answer to a prompt into w.
func chat(ctx context.Context, client openai.Client, model, prompt string, w io.Writer) error {
	const longestAnswer, bytesPerToken = 1000, 4
	ctx = autothrottle.WithKey(ctx, model) // each model has its own quotas
	ctx = autothrottle.WithCost(ctx, len(prompt)/bytesPerToken+longestAnswer)

	stream := client.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model:               model,
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		MaxCompletionTokens: openai.Int(longestAnswer),
		StreamOptions:       openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	})
	defer stream.Close() // the call is in flight until then
	for stream.Next() {
		chunk := stream.Current()
		if used := chunk.Usage.TotalTokens; used > 0 {
			autothrottle.CorrectCost(ctx, int(used))
		}
		for _, choice := range chunk.Choices {
			if _, err := io.WriteString(w, choice.Delta.Content); err != nil {
				return err
			}
		}
	}
	return stream.Err()
}
