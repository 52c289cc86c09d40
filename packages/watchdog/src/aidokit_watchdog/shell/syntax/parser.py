"""Parse POSIX shell, bash and common zsh syntax into a syntax tree, in a single pass."""

from __future__ import annotations

from aidokit_watchdog.shell.syntax.lexer import WORD_DELIMITERS, Lexer, ShellSyntaxError, WordPart
from aidokit_watchdog.shell.syntax.limits import check_nesting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.syntax.limits import StepBudget

_CLOSING_KEYWORDS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
_FILE_TEST_MARKERS = ("[[ $", '[[ "$', '[ "$', "case ", "grep -q")
_REDIRECT_OPERATORS = ("<<<", "<<-", "&>>", "<<", "<>", "<&", ">>", ">|", ">&", "&>", "<", ">")


class Redirect:
    """An I/O redirection. `word` is the target, or the body of a here-document."""

    def __init__(self, descriptor: str, operator: str, word: list[WordPart]) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.word = word


class CommandNode:
    """A node of the syntax tree.

    The attributes in use depend on `kind`:

    simple                          `assignments` followed by `words`.
    sequence, pipeline, subshell    `children`.
    maybe                           `children` that run conditionally.
    for, function                   `name`, and the body in `children`.
    while                           The condition and the body in `children`.
    test, words                     `words` that are expanded but not run; `test` is `[[ ]]`.
    unreadable                      None: the node marks a syntax error.
    """

    may_skip_files = False  # the loop body tests file names or contents, so it may skip any file
    is_failure_ignored = False  # no `&&` or `||` links this command to the next
    is_negated = False  # `!` precedes it
    terminator = ";"  # the operator that follows it in its list: `;`, `&`, `&&` or `||`

    def __init__(self, kind: str, *children: CommandNode, name: str = "") -> None:
        self.kind = kind
        self.children = children
        self.name = name
        self.words: list[list[WordPart]] = []
        # Each assignment is (name, values, is_array).
        self.assignments: list[tuple[str, list[list[WordPart]], bool]] = []
        self.redirects: list[Redirect] = []


class Parser(Lexer):
    """A recursive-descent parser that produces `CommandNode` trees."""

    def __init__(self, budget: StepBudget, text: str, depth: int) -> None:
        super().__init__(budget, text, depth)
        self._pending_heredocs: list[Redirect] = []

    def parse_script(self) -> CommandNode:
        """Parse the entire text. As in bash, commands before a syntax error are retained."""
        commands: list[CommandNode] = []
        try:
            self._parse_commands(commands)
            is_complete = self.position >= len(self.text)
        except ShellSyntaxError:
            is_complete = False
        return CommandNode(
            "sequence", *commands, *([] if is_complete else [CommandNode("unreadable")])
        )

    def parse_subshell(self) -> CommandNode:
        """Parse the commands from the current position to the closing parenthesis."""
        return CommandNode("subshell", self._parse_block(")"))

    def _peek_keyword(self) -> str:
        """Return up to 10 characters of the next word without consuming it."""
        self.skip_whitespace()
        lookahead = self.peek(10)
        for length, char in enumerate(lookahead):
            if char in WORD_DELIMITERS:
                return lookahead[:length]
        return lookahead

    def _accept_token(self, token: str) -> bool:
        return (self._peek_keyword() == token or token == ")") and self.consume_token(token)

    def _expect_token(self, token: str) -> None:
        if not self._accept_token(token):
            raise ShellSyntaxError

    def _skip_newlines(self) -> None:
        """Advance past newlines, reading the bodies of pending here-documents."""
        self.skip_whitespace()
        while self.consume_token("\n"):
            heredocs, self._pending_heredocs = self._pending_heredocs, []
            for redirect in heredocs:
                self._read_heredoc(redirect)
            self.skip_whitespace()

    def _read_heredoc(self, redirect: Redirect) -> None:
        """Read a here-document body, and store it in `redirect.word` in place of the delimiter."""
        delimiter = "".join(part.text for part in redirect.word)
        lines = []
        while self.position < len(self.text):
            end = self.text.find("\n", self.position) + 1 or len(self.text)
            line = self.text[self.position : end]
            if redirect.operator == "<<-":
                line = line.lstrip("\t")
            if self.depth and line.startswith(delimiter + ")"):
                self.position = end - len(line) + len(delimiter)
                break
            self.position = end
            if line.rstrip("\r\n") == delimiter:
                break
            lines.append(line)
        body = "".join(lines)
        if any(part.is_quoted for part in redirect.word):
            redirect.word = [WordPart("text", body, True)]
            return
        try:
            redirect.word = Parser(self.budget, body, self.depth).read_parts("", is_quoted=True)
        except ShellSyntaxError:
            redirect.word = [WordPart("opaque", body, True)]

    def _parse_block(self, closing_token: str = "") -> CommandNode:
        """Parse a command sequence, then require `closing_token` if it is not empty."""
        self.depth += 1
        check_nesting(self.depth)
        commands: list[CommandNode] = []
        self._parse_commands(commands)
        self.depth -= 1
        if closing_token:
            self._expect_token(closing_token)
        return CommandNode("sequence", *commands)

    def _parse_commands(self, commands: list[CommandNode]) -> None:
        """Append parsed commands to `commands`, up to the end of the enclosing block."""
        while True:
            self._skip_newlines()
            if self.peek() in ("", ")", ";") or self._peek_keyword() in _CLOSING_KEYWORDS:
                return
            chain = [self._parse_pipeline()]
            while (operator := self.peek(2)) in ("&&", "||"):
                chain[-1].terminator = operator
                self.position += 2
                self._skip_newlines()
                command = self._parse_pipeline()
                chain.append(command if operator == "&&" else CommandNode("maybe", command))
            chain[-1].is_failure_ignored = all(node.kind != "maybe" for node in chain)
            if self.consume_token("&!") or self.consume_token("&|") or self.consume_token("&"):
                chain = [CommandNode("subshell", *chain)]
                chain[0].terminator = "&"
            elif self.peek(2) not in (";;", ";&"):
                self.consume_token(";")
            commands += chain

    def _parse_pipeline(self) -> CommandNode:
        is_negated = False
        while (has_bang := self._accept_token("!")) or self._accept_time_keyword():
            is_negated ^= has_bang
        stages = [self._parse_command()]
        while self.peek(2) != "||" and (self.consume_token("|&") or self.consume_token("|")):
            self._skip_newlines()
            stages.append(self._parse_command())
        node = stages[0] if len(stages) == 1 else CommandNode("pipeline", *stages)
        node.is_negated = is_negated
        return node

    def _accept_time_keyword(self) -> bool:
        return self.peek(6) in ("time (", "time {", "time f", "time w") and self.consume_token(
            "time"
        )

    def _parse_command(self) -> CommandNode:
        node = self._parse_compound()
        if node is None:
            return self._parse_simple_command()
        while self._parse_redirect(node):
            pass
        return node

    def _parse_compound(self) -> CommandNode | None:
        """Parse a compound command, or return None if none starts at the current position."""
        keyword = self._peek_keyword()
        if arithmetic := self.read_arithmetic():
            return _create_words_node([[arithmetic]])
        if self.consume_token("("):
            return self.parse_subshell()
        if keyword not in ("{", "if", "for", "select", "while", "until", "case", "function", "[["):
            return None
        self.consume_token(keyword)
        self.skip_whitespace()
        if keyword == "{":
            return self._parse_block("}")
        if keyword in ("while", "until"):
            return self._parse_loop("while", self._parse_block("do"))
        if keyword == "function":
            return self._parse_function(self.read_word())
        parsers = {"if": self._parse_if, "case": self._parse_case, "[[": self._parse_test}
        return parsers.get(keyword, self._parse_for)()

    def _parse_if(self) -> CommandNode:
        children = [self._parse_block("then"), CommandNode("maybe", self._parse_block())]
        while self._accept_token("elif"):
            children.append(CommandNode("maybe", self._parse_block("then"), self._parse_block()))
        if self._accept_token("else"):
            children.append(CommandNode("maybe", self._parse_block()))
        self._expect_token("fi")
        return CommandNode("sequence", *children)

    def _parse_for(self) -> CommandNode:
        counter = self.read_arithmetic()
        if counter:
            name = "".join(part.text for part in counter.inner_parts).partition("=")[0].strip()
            words = [[counter]]
        else:
            name = "".join(part.text for part in self.read_word())
            self._skip_newlines()
            arguments = WordPart("variable", "$@", True)
            arguments.name = "@"
            words = self._parse_word_list() if self._accept_token("in") else [[arguments]]
        self.skip_whitespace()
        self.consume_token(";")
        self._skip_newlines()
        self._expect_token("do")
        node = self._parse_loop("for")
        node.name, node.words = name, words
        return node

    def _parse_loop(self, kind: str, *condition: CommandNode) -> CommandNode:
        start = self.position
        node = CommandNode(kind, *condition, self._parse_block("done"))
        node.may_skip_files = any(
            self.text.find(marker, start, self.position) >= 0 for marker in _FILE_TEST_MARKERS
        )
        return node

    def _parse_word_list(self) -> list[list[WordPart]]:
        words = []
        self.skip_whitespace()
        while word := self.read_word():
            words.append(word)
            self.skip_whitespace()
        return words

    def _parse_case(self) -> CommandNode:
        children = [_create_words_node([self.read_word()])]
        self._skip_newlines()
        self._expect_token("in")
        self._skip_newlines()
        while not self._accept_token("esac"):
            self.consume_token("(")
            while self._parse_word_list() and self.consume_token("|"):
                pass
            self._expect_token(")")
            children.append(CommandNode("maybe", self._parse_block()))
            _ = self.consume_token(";;&") or self.consume_token(";;") or self.consume_token(";&")
            self._skip_newlines()
        return CommandNode("sequence", *children)

    def _parse_test(self) -> CommandNode:
        words = []
        while not self._accept_token("]]"):
            if self.position >= len(self.text):
                raise ShellSyntaxError
            word = self.read_parts(WORD_DELIMITERS, is_quoted=False)
            words.append(word)
            self.position += not word  # skip operators, which do not affect the analysis
        return _create_words_node(words, "test")

    def _parse_function(self, name: list[WordPart]) -> CommandNode:
        self.skip_whitespace()
        if self.consume_token("("):
            self._expect_token(")")
        self._skip_newlines()
        if self._peek_keyword() == "function" or (body := self._parse_compound()) is None:
            raise ShellSyntaxError
        while self._parse_redirect(body):
            pass
        return CommandNode("function", body, name="".join(part.text for part in name))

    def _parse_simple_command(self) -> CommandNode:
        node = CommandNode("simple")
        while True:
            if self._parse_redirect(node):
                continue
            word = self.read_word()
            if not word:
                break
            if not self._parse_assignment(node, word):
                node.words.append(word)
        if self.peek() == "(":
            if len(node.words) != 1:
                raise ShellSyntaxError
            return self._parse_function(node.words[0])
        if not (node.words or node.assignments or node.redirects):
            raise ShellSyntaxError
        return node

    def _parse_assignment(self, node: CommandNode, word: list[WordPart]) -> bool:
        """Add `word` to `node.assignments` if it is an assignment, and return whether it is."""
        first_part = word[0]
        name, equals, value_text = first_part.text.partition("=")
        if (
            not equals
            or first_part.is_quoted
            or not name.rstrip("+").partition("[")[0].isidentifier()
        ):
            return False
        if node.words and node.words[0][0].text not in DECLARATION_BUILTINS:
            return False
        if not value_text and len(word) == 1 and self.consume_token("("):
            values: list[list[WordPart]] = []
            self._skip_newlines()
            while words := self._parse_word_list():
                values += words
                self._skip_newlines()
            self._expect_token(")")
            node.assignments.append((name, values, True))
        else:
            node.assignments.append(
                (name, [[WordPart("text", value_text, False), *word[1:]]], False)
            )
        return True

    def _parse_redirect(self, node: CommandNode) -> bool:
        """Add the next redirection to `node.redirects`, and return whether there was one."""
        self.skip_whitespace()
        start = self.position
        while self.peek().isdigit():
            self.position += 1
        descriptor = self.text[start : self.position]
        lookahead = self.peek(3)
        if not lookahead.startswith(_REDIRECT_OPERATORS) or lookahead[:2] in ("<(", ">("):
            self.position = start
            return False
        operator = next(
            operator for operator in _REDIRECT_OPERATORS if self.consume_token(operator)
        )
        if ">" in operator:
            # In zsh, these suffixes override `noclobber`.
            _ = self.consume_token("!") or self.consume_token("|")
        self.skip_whitespace()
        redirect = Redirect(descriptor, operator, self.read_word())
        if not redirect.word:
            raise ShellSyntaxError
        if operator in ("<<", "<<-"):
            self._pending_heredocs.append(redirect)
        node.redirects.append(redirect)
        return True


DECLARATION_BUILTINS = ("export", "local", "declare", "typeset", "readonly")


def _create_words_node(words: list[list[WordPart]], kind: str = "words") -> CommandNode:
    node = CommandNode(kind)
    node.words = words
    return node
