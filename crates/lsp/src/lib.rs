//! The language server. Internal to downhaul: there is no stable API.
//!
//! A file is read again, whole, after each burst of changes. Every answer comes from that one
//! reading, which goes on after errors.

mod completion;
mod diagnostics;
mod document;
mod fixes;
mod hover;
mod names;
mod protocol;
mod text;

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::sync::mpsc;
use std::thread;

use downhaul_ir::{FurtherCheck, OpDef};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, from_value, json};

use self::document::{Document, Reading};
use self::protocol::{Change, Query, Refusal};

/// What the server shares with other commands.
#[derive(Clone, Copy)]
pub struct Knowledge {
    /// An op's specification, as Markdown.
    pub page: fn(&OpDef) -> String,
    /// The checks that follow the verifier's.
    pub check: FurtherCheck,
}

/// Serves standard input and output, until the editor says `exit`.
pub fn serve(knowledge: Knowledge) -> io::Result<()> {
    let (sender, messages) = mpsc::channel();
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        std::iter::from_fn(|| Message::read(&mut input).transpose())
            .try_for_each(|message| sender.send(message))
    });
    let mut server = Server { knowledge, phase: Phase::New, documents: BTreeMap::new() };
    while let Ok(first) = messages.recv() {
        for message in std::iter::once(first).chain(messages.try_iter()) {
            match message? {
                Message::Request(request) => server.answer(request)?,
                Message::Notification(it) if it.method == "exit" => return server.end(),
                Message::Notification(it) => server.take(it)?,
                Message::Response(_) => {}
            }
        }
        server.publish()?;
    }
    server.end()
}

#[derive(PartialEq)]
enum Phase {
    New,
    Serving,
    ShutDown,
}

struct Server {
    knowledge: Knowledge,
    phase: Phase,
    /// By their URIs.
    documents: BTreeMap<String, Document>,
}

type Feature = fn(&Reading<'_>, &Query) -> Result<Value, Refusal>;

fn feature(method: &str) -> Option<Feature> {
    Some(match method.strip_prefix("textDocument/")? {
        "codeAction" => fixes::offer,
        "completion" => completion::complete,
        "definition" => names::definition,
        "documentHighlight" => names::highlights,
        "documentSymbol" => names::symbols,
        "hover" => hover::describe,
        "references" => names::references,
        "rename" => names::rename,
        _ => return None,
    })
}

fn introduction() -> Value {
    json!({
        "serverInfo": { "name": "downhaul", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "textDocumentSync": { "openClose": true, "change": protocol::INCREMENTAL },
            "codeActionProvider": true,
            "completionProvider": { "triggerCharacters": [".", "%", "@", "{"] },
            "definitionProvider": true,
            "documentHighlightProvider": true,
            "documentSymbolProvider": true,
            "hoverProvider": true,
            "referencesProvider": true,
            "renameProvider": true,
        },
    })
}

impl Server {
    fn answer(&mut self, Request { id, method, params }: Request) -> io::Result<()> {
        send(match self.result(&method, params) {
            Ok(result) => Response { id, result: Some(result), error: None },
            Err(Refusal(code, message)) => Response::new_err(id, code as i32, message),
        })
    }

    fn result(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let refusal = |code, why: &str| Refusal(code, format!("{method}: {why}"));
        match (&self.phase, method) {
            (Phase::New, "initialize") => {
                self.phase = Phase::Serving;
                Ok(introduction())
            }
            (Phase::New, _) => Err(refusal(ErrorCode::ServerNotInitialized, "it comes too early")),
            (Phase::ShutDown, _) => Err(refusal(ErrorCode::InvalidRequest, "it comes too late")),
            (Phase::Serving, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            (Phase::Serving, _) => {
                let unknown = || refusal(ErrorCode::MethodNotFound, "the server does not offer it");
                let invalid = |why: &str| refusal(ErrorCode::InvalidParams, why);
                let feature = feature(method).ok_or_else(unknown)?;
                let query: Query = from_value(params).map_err(|it| invalid(&it.to_string()))?;
                let document = self.documents.get(&query.text_document.uri);
                let document = document.ok_or_else(|| invalid("the file is not open"))?;
                feature(&document.read(self.knowledge), &query)
            }
        }
    }

    fn take(&mut self, Notification { method, params }: Notification) -> io::Result<()> {
        let ("textDocument/didOpen" | "textDocument/didChange" | "textDocument/didClose") =
            &*method
        else {
            return Ok(());
        };
        // Answers about a text that is not the editor's would be worse than none.
        let Change { text_document: file, content_changes } = from_value(params)?;
        if method.ends_with("Close") {
            self.documents.remove(&file.uri);
            return send(diagnostics::none(&file.uri));
        }
        if let Some(text) = file.text {
            self.documents.insert(file.uri.clone(), Document::new(text));
        }
        if let Some(document) = self.documents.get_mut(&file.uri) {
            document.change(file.version, content_changes);
        }
        Ok(())
    }

    fn publish(&mut self) -> io::Result<()> {
        for (uri, document) in &mut self.documents {
            if !std::mem::replace(&mut document.is_published, true) {
                send(diagnostics::all(uri, document.version, &document.read(self.knowledge)))?;
            }
        }
        Ok(())
    }

    fn end(&self) -> io::Result<()> {
        match self.phase {
            Phase::ShutDown => Ok(()),
            _ => Err(io::Error::other("the editor has left without asking for a shutdown")),
        }
    }
}

fn send(message: impl Into<Message>) -> io::Result<()> {
    message.into().write(&mut BufWriter::new(io::stdout().lock()))
}
