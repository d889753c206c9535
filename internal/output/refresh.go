package output

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
)

// HoldsFirstCrawl reports whether the named file holds records that no refresh wrote.
func HoldsFirstCrawl(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	if isCSV(name) {
		heading, err := csv.NewReader(file).Read()
		return err == nil && !slices.Contains(heading, changeColumn)
	}
	var first map[string]json.RawMessage
	return json.NewDecoder(file).Decode(&first) == nil && first[changeColumn] == nil
}
