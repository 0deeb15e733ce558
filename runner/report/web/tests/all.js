// All tests in one process, so that each browser starts once.

import "./real.test.js";
import "./made-up.test.js";
import "./decisions.test.js";
import "./navigation.test.js";
