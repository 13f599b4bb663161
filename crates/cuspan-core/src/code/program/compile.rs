//! One compilation, from a program's parts through the cache to NVRTC.

use std::ffi::CString;
use std::path::{self, Path};

use super::allowances::{self, Allowances};
use super::cache::{Cache, IndirectFiles};
use super::includes::{Sources, Staging, Survey};
use super::nvrtc::{Compiler, Job};
use super::options::{Rendered, check_line};
use super::target::{self, Target};
use super::{ObjectCode, Program, c_string, probe, text};
use crate::error::{ErrorKind, Result};

pub(super) fn run(program: &Program, compiler: &Compiler, target: Target) -> Result<ObjectCode> {
    let invalid = |why: String| program.refusal(ErrorKind::InvalidInput, why);
    let rendered = program.options.render(target).map_err(invalid)?;
    let sources = sources(program, &rendered, compiler).map_err(invalid)?;
    target::check_arch(target.arch, &compiler.release, &compiler.archs)
        .map_err(|why| program.refusal(ErrorKind::Unsupported, why))?;

    let compilation = Compilation {
        program,
        compiler,
        target,
        survey: sources.survey(),
        rendered,
        sources,
    };
    if program.options.cache
        && !compilation.survey.is_unpredictable()
        && !compilation.rendered.touches_files
        && let Some(cache) = Cache::open(compiler.is_from_a_file())?
    {
        return compilation.through(&cache);
    }
    Ok(compilation.afresh()?.code)
}

fn sources<'a>(
    program: &'a Program,
    rendered: &Rendered<'a>,
    compiler: &'a Compiler,
) -> Result<Sources<'a>, String> {
    check_line("name", &program.name.to_string_lossy())?;
    let clean = |text: &[u8]| {
        text::check_length(text.len())?;
        text::clean(text)
    };
    let mut headers = Vec::new();
    for (name, text) in &program.options.headers {
        let text =
            clean(text.as_bytes()).map_err(|why| format!("the header {name} is no text: {why}"))?;
        headers.push((name.as_str(), text));
    }
    Ok(Sources {
        name: program.name.clone(),
        text: clean(&program.source)?,
        headers,
        pre_included: rendered.pre_included.iter().map(Into::into).collect(),
        user_folders: rendered.folders.clone(),
        toolkit_folders: &compiler.include_folders,
    })
}

/// A program whose options have been checked and whose includes have been surveyed.
struct Compilation<'a> {
    program: &'a Program,
    compiler: &'a Compiler,
    target: Target,
    rendered: Rendered<'a>,
    sources: Sources<'a>,
    /// The files that the user's own text leads to.
    survey: Survey,
}

struct Compiled {
    code: ObjectCode,
    /// `None` if they cannot be known, so that the code must not be cached.
    indirect_files: Option<IndirectFiles>,
}

impl Compilation<'_> {
    fn through(&self, cache: &Cache) -> Result<ObjectCode> {
        let key = self.key(&self.survey);
        if let Some(code) = cache.get(key) {
            let name = self.program.name.display();
            tracing::debug!("{name} for {} came from the cache", self.target.arch);
            return Ok(code);
        }
        let compiled = self.afresh()?;
        // If a header was saved meanwhile, there is no telling which version NVRTC read.
        if let Some(indirect_files) = &compiled.indirect_files
            && indirect_files.are_unchanged()
            && self.key(&self.sources.survey()) == key
        {
            cache.put(key, &compiled.code, indirect_files);
        }
        Ok(compiled.code)
    }

    fn key(&self, survey: &Survey) -> u128 {
        let sources = &self.sources;
        let mut key = survey.key.clone();
        key.bytes(self.compiler.identity.to_le_bytes());
        key.path(&sources.name).bytes(&sources.text);
        key.list(&self.rendered.flags);
        key.list(&self.rendered.pre_included);
        key.list(&self.program.options.expressions);
        key.list(
            sources
                .headers
                .iter()
                .flat_map(|(name, text)| [name.as_bytes(), text]),
        );
        // An entry's indirect files have absolute paths, so a relative folder must not match from another working folder.
        for folder in &sources.user_folders {
            key.path(folder);
            if folder.is_relative() {
                key.path(&path::absolute(folder).unwrap_or_default());
            }
        }
        key.finish()
    }

    /// Compiles in the largest environment that the program builds in. Otherwise returns the error from the smallest.
    fn afresh(&self) -> Result<Compiled> {
        let mut points =
            Allowances::starting_points(&self.sources, &self.survey, &self.rendered.flags);
        loop {
            match self.widening(points.remove(0)) {
                Err(error) if error.kind() == ErrorKind::Compile && !points.is_empty() => {}
                outcome => return outcome,
            }
        }
    }

    /// Compiles again for as long as the log asks for more allowances.
    fn widening(&self, mut allowances: Allowances) -> Result<Compiled> {
        loop {
            let error = match self.attempt(&allowances) {
                Err(error) if error.kind() == ErrorKind::Compile => error,
                outcome => return outcome,
            };
            let wider = allowances.widened(error.log().unwrap_or_default(), &self.survey);
            if wider == allowances {
                return Err(error);
            }
            tracing::debug!(?wider, "compiling {} again", self.program.name.display());
            allowances = wider;
        }
    }

    /// One call of NVRTC.
    fn attempt(&self, allowances: &Allowances) -> Result<Compiled> {
        let (flags, prelude) = allowances.apply(&self.rendered.flags);
        // The prelude and the library's stand-ins include headers that the user's text does not name.
        let full_survey;
        let mut survey = &self.survey;
        if prelude.is_some() || allowances.library {
            full_survey = self
                .sources
                .survey_with(prelude.as_deref().unwrap_or_default(), allowances.library);
            survey = &full_survey;
        }
        let is_predictable = !survey.is_unpredictable() && !self.rendered.touches_files;
        let indirect_files =
            IndirectFiles::record(&survey.tried_beyond(&self.survey)).filter(|_| is_predictable);

        let mut sources = self.sources.clone();
        let staging = self.stage(&mut sources, survey)?;
        let mut additions: Vec<(&str, &str)> = Vec::new();
        if staging.is_none() {
            additions = sources.standard_headers().collect::<Vec<(&str, &str)>>();
        }
        if allowances.library {
            additions.append(&mut sources.library(survey));
        }
        if let Some(text) = &prelude {
            additions.push((allowances::PRELUDE, text));
        }
        let job = self.job(&sources, &additions, &flags)?;

        let can_precompile = staging.is_none() && is_predictable && self.compiler.can_precompile();
        let compile = |job: Job<'_>| match &self.program.options.precompiled {
            Some(precompiled) if can_precompile => {
                let mut key = survey.key.clone();
                for strings in [&job.flags, &job.header_names, &job.header_texts] {
                    key.list(strings.iter().map(CString::as_bytes));
                }
                precompiled.compile(self.compiler, job, key.finish())
            }
            _ => self.compiler.compile(job),
        };
        let texts = self.sources.user_texts(&self.survey);
        let code = probe::compile_with_types(self.compiler, job, &texts, compile)?;
        Ok(Compiled {
            code,
            indirect_files,
        })
    }

    fn stage(&self, sources: &mut Sources<'_>, survey: &Survey) -> Result<Option<Staging>> {
        if !survey.needs_staging() {
            return Ok(None);
        }
        Staging::new(sources, survey).map(Some).map_err(|error| {
            let folder = std::env::temp_dir();
            let why = format!("its headers need copies in {}: {error}", folder.display());
            self.program.refusal(ErrorKind::Io, why)
        })
    }

    /// `additions` are the headers from memory that cuspan adds to the user's.
    fn job(
        &self,
        sources: &Sources<'_>,
        additions: &[(&str, &str)],
        flags: &[String],
    ) -> Result<Job<'_>> {
        let mut job = Job {
            doing: format!(
                "compile {} for {}",
                self.program.name.display(),
                self.target.arch
            ),
            name: path_option("", &sources.name)?,
            source: c_string(&*sources.text)?,
            header_names: Vec::new(),
            header_texts: Vec::new(),
            flags: Vec::new(),
            expressions: self.program.options.expressions.clone(),
            output: self.target.kind,
            precompiled: None,
        };
        let users = sources
            .headers
            .iter()
            .map(|(name, text)| (*name, &text[..]));
        let ours = additions
            .iter()
            .map(|(name, text)| (*name, text.as_bytes()));
        for (name, text) in users.chain(ours) {
            job.header_names.push(c_string(name)?);
            job.header_texts.push(c_string(text)?);
        }
        for flag in flags {
            job.flags.push(c_string(&**flag)?);
        }
        for header in &sources.pre_included {
            job.flags.push(path_option("--pre-include=", header)?);
        }
        for folder in sources.user_folders.iter().chain(sources.toolkit_folders) {
            job.flags.push(path_option("--include-path=", folder)?);
        }
        Ok(job)
    }
}

fn path_option(prefix: &str, path: &Path) -> Result<CString> {
    c_string([prefix.as_bytes(), path.as_os_str().as_encoded_bytes()].concat())
}
