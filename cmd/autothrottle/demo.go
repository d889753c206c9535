package main

import (
	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle/internal/lab/demo"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch the pace follow a site that slows down and recovers (15 s, no network)",
		Args:  usageArgs(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), cmd.OutOrStdout())
		},
	}
}
