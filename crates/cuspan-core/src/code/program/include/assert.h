// The compiler has `assert` built in.
