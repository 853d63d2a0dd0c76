module github.com/golaunch/golaunch

go 1.26.0
