//! An answer in words: what answers the question, and what is only a detail.

use super::line::Line;
use super::{
    answer_caveats, caveats, cipher, cost, in_place, latency, make, next_step, own_test, settings,
    variation,
};
use results::analysis::advice::{
    Answer, AnswerCaveat, Cost, InPlace, InUse, Limit, NewVolume, NextStep, Question, Reply,
    Sectors, Unlocking,
};
use results::case::Setting;
use results::record::Header;

#[derive(Default)]
pub struct Wording {
    /// The most important first, since a screen leaves out what it has no room for.
    pub found: Vec<Line>,
    pub caveats: Vec<Line>,
    pub next: Vec<Line>,
    pub details: Vec<Line>,
}

impl Wording {
    pub fn of(answer: &Answer) -> Self {
        let header = &answer.grid.results.record.header;
        let mut wording = Self::default();
        match &answer.reply {
            Reply::NewVolume(new) => wording.new_volume(new, answer),
            Reply::InUse(volume) => wording.in_use(volume, answer.question, header),
            Reply::EncryptedBaseline => wording
                .found
                .push(Line::new("not known", caveats::ENCRYPTED_BASELINE)),
            Reply::VolumeUnmeasured => {}
        }
        wording.next.extend(
            answer
                .next
                .iter()
                .flat_map(|step| next_step::lines(step, header)),
        );

        let main: Vec<&AnswerCaveat> = answer.main_caveats().collect();
        for caveat in &answer.caveats {
            let lines = if main.contains(&caveat) {
                &mut wording.caveats
            } else {
                &mut wording.details
            };
            lines.push(answer_caveats::line(caveat));
        }
        wording
    }

    fn add(&mut self, is_answer: bool, lines: impl IntoIterator<Item = Line>) {
        if is_answer {
            &mut self.found
        } else {
            &mut self.details
        }
        .extend(lines);
    }

    fn cost(&mut self, cost: &Cost, question: Question) {
        let is_asked =
            [Question::Cipher, Question::Volume, Question::SustainedSpeed].contains(&question);
        // A result without latencies has only its speeds to answer with.
        let latencies = latency::lines(cost);
        let is_asked = is_asked || (question == Question::Latency && latencies.is_empty());
        self.add(is_asked, cost::costs(cost));
        self.add(question == Question::Cipher, cost::speeds(cost));
        self.add(
            [Question::Latency, Question::Volume].contains(&question),
            latencies,
        );
        let is_news = question == Question::Cipher && cost.limit != Some(Limit::Unclear);
        self.add(is_news, cost::limit(cost));
        self.found.extend(cost::limit_against(cost));
    }

    fn new_volume(&mut self, new: &NewVolume, answer: &Answer) {
        let question = answer.question;
        let is_about_cipher = question == Question::Cipher;
        let sectors = new.format.as_ref().and_then(|format| format.sectors);

        self.found
            .extend(new.own_test.iter().flat_map(own_test::lines));
        self.found.extend(
            new.search.iter().map(|search| {
                settings::search(search, "the defaults").resting_on(new.cipher.support)
            }),
        );
        self.add(
            is_about_cipher || answer.has_pasted_ciphers(),
            [cipher::choice(&new.cipher)],
        );
        self.details.extend(cipher::key_size(&new.cipher));
        // A run's own table has its ratings beside the speeds.
        let is_pasted = new.passed_over.iter().any(|setup| setup.engine().is_none());
        self.add(
            is_about_cipher && is_pasted,
            cipher::passed_over(&new.passed_over),
        );
        if let Some(cost) = &new.cost {
            self.cost(cost, question);
        }

        // Sectors that are a risk have a sentence of their own.
        let is_offered = matches!(sectors, Some(Sectors::Optional { .. }));
        let variations = new
            .variations
            .iter()
            .filter(|one| !(one.setting == Setting::SectorSize && is_offered));
        let mut lines: Vec<(usize, Line)> = Vec::new();
        for (number, one) in variations.enumerate() {
            // Each setting gets its verdict and its largest difference before any gets more. Between schemes,
            // what they hide counts for more than that difference.
            let is_first = new
                .variations
                .iter()
                .take(number)
                .all(|earlier| earlier.setting != one.setting);
            let own = variation::lines(one, new.subject).into_iter().enumerate();
            let leading = if one.setting.is_chosen_by_speed() && one.setting != Setting::Scheme {
                2
            } else {
                1
            };
            for (place, line) in own {
                let rank = usize::from(!is_first) + 2 * usize::from(place >= leading);
                lines.push((rank, line));
            }
        }
        lines.sort_by_key(|(rank, _)| *rank);
        let (first, rest): (Vec<_>, Vec<_>) = lines.into_iter().partition(|(rank, _)| *rank == 0);
        self.found.extend(first.into_iter().map(|(_, line)| line));
        self.found
            .extend(new.integrity.iter().flat_map(variation::integrity));
        let has_schemes = new
            .variations
            .iter()
            .any(|one| one.setting == Setting::Scheme);
        self.add(has_schemes, new.format.iter().flat_map(make::protection));
        self.found.extend(rest.into_iter().map(|(_, line)| line));
        self.add(has_schemes, new.format.iter().flat_map(make::tampering));

        let Some(format) = &new.format else {
            return;
        };
        let is_news = matches!(
            sectors,
            Some(Sectors::Optional { gain: Some(_), .. } | Sectors::DoNotFit(_))
        ) || matches!(
            sectors,
            Some(Sectors::Optional {
                is_quoted: true,
                ..
            })
        );
        self.add(
            is_news,
            sectors.map(|sectors| settings::sectors(sectors, new.cipher.support)),
        );
        self.details
            .extend(format.own_offset.map(settings::own_offset));
        self.details
            .extend(format.is_untuned.then(settings::no_flags));
        if let Some(unlocking) = &format.unlocking {
            let is_asked = !matches!(unlocking, Unlocking::Usual)
                && (is_about_cipher || question == Question::UnlockTime);
            self.add(is_asked, [settings::unlock(unlocking)]);
            self.add(is_asked, settings::boot_loader(unlocking));
        }

        let (advised, others) = make::lines(format);
        for line in advised {
            let is_next = line.is_essential && matches!(answer.next, Some(NextStep::Make));
            if is_next {
                &mut self.next
            } else {
                &mut self.details
            }
            .push(line);
        }
        self.details.extend(others);
    }

    fn in_use(&mut self, volume: &InUse, question: Question, header: &Header) {
        let checked = header.volume.as_ref();
        let line = |option: &InPlace| in_place::option(option, checked, volume.support);
        let is_change = |option: &&InPlace| {
            matches!(option, InPlace::Change { .. } | InPlace::SlowDriver { .. })
        };

        self.details.push(in_place::in_use(volume.setup, checked));
        self.found.extend(volume.search.iter().map(|search| {
            settings::search(search, "the present settings").resting_on(volume.support)
        }));
        for option in volume.options.iter().filter(is_change) {
            // A search has stated its gain already.
            let is_said = question == Question::Tuning && in_place::is_plain_offer(option);
            self.add(!is_said, [line(option)]);
        }
        if let Some(cost) = &volume.cost {
            self.cost(cost, question);
        }
        self.found.extend(
            volume
                .options
                .iter()
                .filter(|option| !is_change(option))
                .map(line),
        );
        self.details.extend(
            volume
                .writes
                .iter()
                .map(|writes| in_place::own_writes(writes).resting_on(volume.support)),
        );
    }
}
