//go:build !amd64 && !ppc64le

package inspect

func olderCallName(int) string { return "" }
