//! `script/tour`: what a newcomer sees first.

use serde_json::Map;

use crate::{Call, Step};

const COMMAND: &str = r#"echo "system:  $(uname -sm)"; echo "folder:  $PWD"; echo "entries: $(ls -A | wc -l)""#;

const REASONING: &str = "A tour should show something real. I will run one command that only looks around.";

const ANSWER: &str = "\
This is a script, not a model: it gives the same answer whatever you ask. Everything around it is real. \
Oda has just run a shell command for it, which changed no file and printed:

```
{{output}}
```

To talk to a model, store a key with `oda login`, then try `oda run \"Explain this folder\"`. \
`oda models` lists what you can choose from.";

pub(crate) fn steps() -> Vec<Step> {
    let look_around = Call { name: "bash".into(), arguments: Map::from_iter([("command".into(), COMMAND.into())]) };
    vec![
        Step { reasoning: REASONING.into(), calls: vec![look_around], ..Step::default() },
        Step { text: ANSWER.into(), ..Step::default() },
    ]
}
