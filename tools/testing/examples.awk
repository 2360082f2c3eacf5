# SPDX-License-Identifier: GPL-2.0
# Prints the examples of Rust doc comments, each as a function that returns a Result.

BEGIN { print "const __LOG_PREFIX: &[u8] = b\"example\\0\";" }

/^ *\/\/\/ ```$/ {
	inside = !inside
	print inside ? "fn example_" ++count "() -> kernel::error::Result { // " FILENAME : "}"
	next
}

inside {
	sub(/^ *\/\/\/ ?(# )?/, "")
	print
}

END { exit count == 0 }
