//! Parses a whole file: aliases, top-level ops, locations and the resource section.

use std::sync::Arc;

use downhaul_tensor::Bytes;

use super::{Parsed, Parser};
use crate::{Attr, Diagnostics, Module, Origin, OriginId, Registry, Source};

/// Somewhat less text than an exporter prints for one op.
const TYPICAL_OP_BYTES: usize = 64;

/// Reads a module, without verifying it. Ops outside any `module` are put into one.
pub fn parse(source: &Arc<Source>, registry: &Registry) -> Result<Module, Diagnostics> {
    let mut parser = Parser::new(source, registry);
    parser.module.ops.reserve(source.text().len() / TYPICAL_OP_BYTES);
    let outcome = parser.file();
    parser.conclude(outcome)?;
    Ok(parser.module.without_wrapper())
}

/// Reads text that is one attribute or one type.
pub(crate) fn parse_piece<T>(
    text: &str,
    registry: &Registry,
    piece: fn(&mut Parser<'_>) -> Parsed<T>,
) -> Parsed<T> {
    let source = Source::new("", text.into());
    let mut parser = Parser::new(&source, registry);
    parser.advance(0);
    let parsed = piece(&mut parser)?;
    if parser.rest().is_empty() { Ok(parsed) } else { Err(parser.expected("nothing more")) }
}

/// A `#loc`, which may be used before it is defined.
pub(super) struct OriginAlias {
    id: OriginId,
    /// Its first use, until the definition is reached.
    undefined_at: Option<usize>,
}

impl<'s> Parser<'s> {
    pub(super) fn new(source: &'s Arc<Source>, registry: &'s Registry) -> Self {
        Self {
            source,
            text: source.text(),
            at: 0,
            depth: 0,
            registry,
            module: Module::new(source.clone()),
            scopes: Default::default(),
            recovery: Default::default(),
            index: None,
            offered: Default::default(),
            known_types: Default::default(),
            known_constants: Default::default(),
            type_aliases: Default::default(),
            attr_aliases: Default::default(),
            reached: Default::default(),
            origin_aliases: Default::default(),
            unknown_origin: None,
            origin_nodes: Default::default(),
        }
    }

    pub(super) fn file(&mut self) -> Parsed<()> {
        if u32::try_from(self.text.len()).is_err() {
            return Err(self.coded_error("syntax.size", 0, "text is limited to 4 GiB"));
        }
        let body = self.module.body().id;
        self.enter_region(true, "builtin");
        self.advance(0);
        while self.at < self.text.len() {
            match self.next_byte() {
                b'#' => self.attr_alias()?,
                b'!' => {
                    let name = self.alias_name(b'!')?;
                    let ty = self.aliased(Self::ty)?;
                    self.type_aliases.insert(name, ty);
                }
                b'{' => self.each("{-#", "#-}", Self::metadata)?,
                _ => self.operation_or_gap(body)?,
            }
        }
        self.leave_region()?;
        self.patch_forward_references();
        match self.origin_aliases.values().filter_map(|alias| alias.undefined_at).min() {
            Some(offset) => Err(self.error_at(offset, "this location alias is not defined")),
            None => Ok(()),
        }
    }

    /// `#name =` or `!name =`
    fn alias_name(&mut self, sigil: u8) -> Parsed<&'s str> {
        let (start, name) = (self.at, self.sigil_name(sigil, "an alias")?);
        if self.attr_aliases.contains_key(name) || self.type_aliases.contains_key(name) {
            return Err(self.error_at(start, format!("{name} is already defined")));
        }
        self.expect("=")?;
        Ok(name)
    }

    fn attr_alias(&mut self) -> Parsed<()> {
        let name = self.alias_name(b'#')?;
        if let Some(defined) = self.location()? {
            let alias = self.origin_alias(name, 0);
            alias.undefined_at = None;
            let id = alias.id;
            Arc::make_mut(&mut self.module.origins)[id] = self.module.origin(defined).clone();
        } else {
            let attr = self.aliased_attr()?;
            self.attr_aliases.insert(name, attr);
        }
        Ok(())
    }

    fn origin_alias(&mut self, name: &'s str, used_at: usize) -> &mut OriginAlias {
        self.origin_aliases.entry(name).or_insert_with(|| OriginAlias {
            id: self.module.new_origin(Origin::Unknown),
            undefined_at: Some(used_at),
        })
    }

    pub(super) fn defined_origin(&self, name: &str) -> Option<OriginId> {
        self.origin_aliases.get(name).filter(|it| it.undefined_at.is_none()).map(|it| it.id)
    }

    /// A location that stands at `offset` as an attribute.
    pub(super) fn location_attr(&mut self, origin: OriginId, offset: usize) -> Parsed<Attr> {
        let node = self.origin_nodes.get(&self.module, origin);
        node.map(Attr::Node).ok_or_else(|| self.error_at(offset, "this location holds itself"))
    }

    /// `loc(...)`, if it comes next.
    #[inline]
    pub fn location(&mut self) -> Parsed<Option<OriginId>> {
        if self.next_byte() != b'l' || !self.eat("loc") {
            return Ok(None);
        }
        self.expect("(")?;
        let origin = self.origin()?;
        self.expect(")")?;
        Ok(Some(origin))
    }

    fn origin(&mut self) -> Parsed<OriginId> {
        let start = self.at;
        if self.peek("#") {
            let name = self.sigil_name(b'#', "a location")?;
            return Ok(self.origin_alias(name, start).id);
        }
        if self.eat("unknown") {
            let module = &mut self.module;
            return Ok(*self
                .unknown_origin
                .get_or_insert_with(|| module.new_origin(Origin::Unknown)));
        }
        let origin = self.nested(Self::compound_origin)?;
        Ok(self.module.new_origin(origin))
    }

    fn compound_origin(&mut self) -> Parsed<Origin> {
        if self.eat("callsite") {
            self.expect("(")?;
            let callee = self.origin()?;
            self.expect("at")?;
            let caller = self.origin()?;
            self.expect(")")?;
            return Ok(Origin::CallSite { callee, caller });
        }
        if self.eat("fused") {
            let mut metadata = None;
            if self.eat("<") {
                metadata = Some(self.attribute()?);
                self.expect(">")?;
            }
            let parts = self.list::<_, 4>("[", "]", Self::origin)?[..].into();
            return Ok(Origin::Fused(parts, metadata.as_ref().and_then(Attr::as_node)));
        }
        let name: Arc<str> = self.string()?.into();
        if self.eat("(") {
            let inner = self.origin()?;
            self.expect(")")?;
            return Ok(Origin::Named(name, Some(inner)));
        }
        if !self.peek(":") {
            return Ok(Origin::Named(name, None));
        }
        let (line, column) = (self.coordinate()?, self.coordinate()?);
        // The end of a range is not kept.
        if self.eat("to") {
            if !self.peek(":") {
                self.integer()?;
            }
            self.coordinate()?;
        }
        Ok(Origin::File { path: name, line, column })
    }

    fn coordinate(&mut self) -> Parsed<u32> {
        if !self.eat(":") {
            return Ok(0);
        }
        let start = self.at;
        self.integer()?
            .try_into()
            .map_err(|_| self.error_at(start, "this position is out of range"))
    }

    /// `section: { dialect: { key: value, ... }, ... }`
    fn metadata(&mut self) -> Parsed<()> {
        let section = self.key()?;
        self.each("{", "}", |p| {
            let holds_blobs = p.key()? == "builtin" && section == "dialect_resources";
            p.each("{", "}", |p| {
                let name = p.key()?;
                if !holds_blobs {
                    return p.attribute().map(drop);
                }
                // A blob starts with its alignment, in four bytes.
                let (start, mut blob) = (p.at, p.hex_string()?);
                if blob.len() < 4 {
                    return Err(p.error_at(start, "this resource is truncated"));
                }
                blob.drain(..4);
                p.module.resources.insert(name.into(), Bytes::from(blob));
                Ok(())
            })
        })
    }

    fn key(&mut self) -> Parsed<std::borrow::Cow<'s, str>> {
        let key = self.word_or_string()?;
        self.expect(":")?;
        Ok(key)
    }
}
